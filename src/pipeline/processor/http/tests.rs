use std::sync::Arc;

use serde_json::json;

use super::Responder;
use crate::pipeline::Pipeline;
use crate::pipeline::error::ProcessError;
use crate::pipeline::records::{Origin, Record, Records};

/// Runs `value` through a processor with these keys. Its service describes each request.
fn run(keys: &str, value: &str) -> Result<String, String> {
    let yaml = format!(
        "input: {{stdin: {{}}}}\noutput: {{stdout: {{}}}}\n\
         pipeline: {{processors: [{{http: {{url: 'http://127.0.0.1/v1/?key=k', {keys}}}}}]}}"
    );
    let pipeline = Pipeline::from_yaml(&yaml).map_err(|error| error.to_string())?;
    let responder: Responder = Arc::new(|verb, url, body| {
        let status = url.split_once("status=").map_or(200, |(_, status)| status.parse().unwrap());
        let body = String::from_utf8_lossy(body.unwrap_or_default());
        Ok((status, json!(format!("{verb} {url} {body}").trim()).to_string().into()))
    });
    pipeline.definition.inputs[0].chain.processors[0].answer_with(&responder);
    let origin = Origin { topic: "orders", partition: 0, attachment: None };
    let (record, mut results) = (Record::plain(b"", Some(value.as_bytes()), 0), Records::default());
    match pipeline.definition.inputs[0].chain.instantiate().apply(
        &record,
        &origin,
        &mut results,
        &mut Default::default(),
    ) {
        Ok(()) => Ok(String::from_utf8_lossy(results.get(0).value.unwrap()).replace('"', "")),
        Err(ProcessError::Failed(bad)) if bad.is_fatal() => Err(format!("fatal: {bad}")),
        Err(ProcessError::Failed(bad)) => Err(bad.to_string()),
        Err(ProcessError::Pending(_)) => panic!("a responder answers at once"),
    }
}

#[test]
fn what_a_record_puts_in_a_url_stays_text() {
    let request = run("path: '[., 7]', query: '{(.): [., true], none: null}'", r#""a/b?c#&= é%""#);
    let text = "a%2Fb%3Fc%23%26%3D%20%C3%A9%25";
    let url = format!("http://127.0.0.1/v1/{text}/7?key=k&{text}={text}&{text}=true");
    assert_eq!(request, Ok(format!("GET {url}")));
    assert_eq!(run("body: '[.]'", "1").unwrap(), "POST http://127.0.0.1/v1/?key=k [1]");
}

#[test]
fn a_url_that_would_mean_something_else_is_bad_data() {
    for (keys, value, problem) in [
        ("path: '[.]'", r#""..""#, r#"".." cannot be a segment of a path"#),
        ("path: '[.]'", r#""""#, r#""" cannot be a segment of a path"#),
        ("path: '[.id]'", "{}", "null cannot be a segment of a path"),
        ("path: .", r#""/a""#, "the path must be an array of segments"),
        ("path: '[. * 20000]'", r#""a""#, "the path and the query take more than 16 KiB"),
        ("query: .", r#"{"key":1}"#, r#"`url` already has the parameter "key""#),
        ("query: .", r#"{"a":{}}"#, "{} cannot be a parameter"),
        ("query: .", "[]", "the query must be an object"),
    ] {
        let error = run(keys, value).unwrap_err();
        assert!(error.starts_with(problem), "{error}");
    }
}

#[test]
fn a_status_is_a_success_bad_data_or_fatal() {
    let keys = "query: '{status: .}', successful_on: 404, result: '[$status, ($response | type)]'";
    assert_eq!(run(keys, "201").unwrap(), "[201,string]");
    assert_eq!(run(keys, "404").unwrap(), "[404,null]");
    for (status, start) in [("422", ""), ("401", "fatal: "), ("403", "fatal: "), ("302", "fatal: ")]
    {
        let error = run(keys, status).unwrap_err();
        assert!(
            error.starts_with(&format!("{start}http://127.0.0.1 answered {status}")),
            "{error}"
        );
    }
}

#[test]
fn a_mistake_in_the_keys_is_named_without_its_secret() {
    for (keys, problem) in [
        ("headers: {'Authorization:Bearer hunter2': x}", "a name that no header can have"),
        (r#"headers: {A: "hunter2\r\nB: c"}"#, "cannot be sent as a header"),
        ("headers: {Content-Length: 1}", "is set by kajaq"),
        ("tls: {}", "the URL is not https"),
        ("cache: {}", "`ttl` is missing"),
        ("timeout: 0s", "cannot be zero"),
        ("body: $response", "$response"),
    ] {
        let error = run(keys, "1").unwrap_err();
        assert!(error.contains(problem) && !error.contains("hunter2"), "{error}");
    }
}
