//! MSK IAM. No MSK broker runs outside AWS, so a stand-in records what kajaq sends, and AWS's own
//! signer must produce the same. Every AWS endpoint is a loopback mock.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use kajaq_protocol::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use kajaq_protocol::messages::metadata::MetadataRequest;
use kajaq_protocol::messages::sasl_authenticate::SaslAuthenticateRequest;
use kajaq_protocol::messages::sasl_handshake::SaslHandshakeRequest;
use kajaq_protocol::{Request, frame};
use kajaq_testcontainers::{Scratch, aws_signer};
use serde_json::{Value, json};

use super::doctor::{assert_says, doctor};
use super::http_mock::{HttpMock, ok};

const REGION: &str = "eu-west-1";
const SECRET: &str = "hunter2/secret+key";
const TOKEN: &str = "session/token+with=signs";
const ROLE: &str = "arn:aws:iam::123456789012:role/orders";
const IAM: &str = "sasl.mechanism=AWS_MSK_IAM\n\
    sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler\n\
    sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required";
const OAUTH: &str = "sasl.mechanism=OAUTHBEARER\n\
    sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler\n\
    sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required";

/// Accepts one connection, and gives the SASL message that came on it.
fn broker() -> (String, JoinHandle<String>) {
    fn respond<R: Request>(response: &R::Response, header: &frame::RequestHeader) -> Vec<u8> {
        frame::encode_response::<R>(response, header.version, header.correlation_id)
            .unwrap()
            .concat()
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let serve = move || {
        let (mut stream, mut message, mut length) =
            (listener.accept().unwrap().0, String::new(), [0; 4]);
        while stream.read_exact(&mut length).is_ok() {
            let mut request = vec![0; u32::from_be_bytes(length) as usize];
            stream.read_exact(&mut request).unwrap();
            let (header, body) = frame::decode_request_header(request.into()).unwrap();
            let response = match header.key {
                ApiVersionsRequest::KEY => {
                    let api_keys = [3, 17, 36]
                        .map(|api_key| ApiVersion { api_key, min_version: 1, max_version: 1 })
                        .into();
                    respond::<ApiVersionsRequest>(
                        &ApiVersionsResponse { api_keys, ..Default::default() },
                        &header,
                    )
                }
                SaslHandshakeRequest::KEY => {
                    respond::<SaslHandshakeRequest>(&Default::default(), &header)
                }
                SaslAuthenticateRequest::KEY => {
                    let request =
                        frame::decode_request::<SaslAuthenticateRequest>(body, header.version)
                            .unwrap();
                    message = String::from_utf8(request.auth_bytes.into()).unwrap();
                    respond::<SaslAuthenticateRequest>(&Default::default(), &header)
                }
                _ => respond::<MetadataRequest>(&Default::default(), &header),
            };
            stream.write_all(&response).unwrap();
        }
        message
    };
    (address, std::thread::spawn(serve))
}

/// STS, SSO, and the container's and the instance's metadata services. Each gives its own key id.
fn aws(request: &str) -> (String, String) {
    let expiry = "2099-01-01T00:00:00Z";
    let metadata = |id| json!({"Code": "Success", "AccessKeyId": id, "SecretAccessKey": SECRET, "Token": TOKEN, "Expiration": expiry});
    let sts = |action, id| {
        format!(
            "<{action}Response><{action}Result><Credentials><AccessKeyId>{id}</AccessKeyId>\
             <SecretAccessKey>{SECRET}</SecretAccessKey><SessionToken>{TOKEN}</SessionToken>\
             <Expiration>{expiry}</Expiration></Credentials></{action}Result></{action}Response>"
        )
    };
    match request.split([' ', '?']).nth(1).unwrap() {
        "/latest/api/token" => {
            ("200 OK\r\nx-aws-ec2-metadata-token-ttl-seconds: 600".to_owned(), "imds".to_owned())
        }
        "/latest/meta-data/iam/security-credentials/" => ok("role"),
        "/latest/meta-data/iam/security-credentials/role" => ok(metadata("INSTANCE")),
        "/container" => ok(metadata("CONTAINER")),
        "/federation/credentials" => ok(json!({"roleCredentials":
            {"accessKeyId": "SSO", "secretAccessKey": SECRET, "sessionToken": TOKEN, "expiration": 4_000_000_000_000_i64}})),
        _ if request.contains("WebIdentityToken=from-kubernetes") => {
            ok(sts("AssumeRoleWithWebIdentity", "WEB"))
        }
        _ if request.contains("Action=AssumeRole&") && request.contains("ExternalId=partner") => {
            ok(sts("AssumeRole", "ASSUMED"))
        }
        _ => ("404 X".to_owned(), String::new()),
    }
}

/// The fields of either kind of message, under lower-case names.
fn fields(message: &str) -> BTreeMap<String, String> {
    let Some(token) = message.strip_prefix("n,,\x01auth=Bearer ") else {
        return serde_json::from_str(message).unwrap();
    };
    let url =
        String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.trim_end_matches('\x01')).unwrap())
            .unwrap();
    let (host, query) = url.strip_prefix("https://").unwrap().split_once("/?").unwrap();
    let pairs = form_urlencoded::parse(query.as_bytes())
        .map(|(name, value)| (name.to_lowercase(), value.into()));
    pairs.chain([("host".to_owned(), host.to_owned())]).collect()
}

#[test]
#[ignore = "needs the feature aws-msk-iam; `.ci/full authentication` runs it"]
fn every_source_of_credentials_signs_as_awss_own_signer_does() {
    let (mock, home) = (HttpMock::start(aws), Scratch::new("aws"));
    let path = |name: &str, text: &str| home.write(name, text).display().to_string();
    std::fs::create_dir_all(home.path().join(".aws/sso/cache")).unwrap();
    // The name is the SHA-1 of the start URL.
    path(
        ".aws/sso/cache/24259bbb4f9566835fa614515705228e45bf6f67.json",
        r#"{"accessToken": "portal", "expiresAt": "2099-01-01T00:00:00Z"}"#,
    );
    let printed = json!({"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": SECRET, "SessionToken": TOKEN});
    path(
        ".aws/config",
        &format!(
            "[profile keys]\naws_access_key_id=PROFILE\naws_secret_access_key={SECRET}\naws_session_token={TOKEN}\n\
         [profile process]\ncredential_process=/bin/cat {}\n\
         [profile role]\nrole_arn={ROLE}\nsource_profile=keys\nexternal_id=partner\n\
         [profile sso]\nsso_start_url=https://sso.invalid/start\nsso_region={REGION}\nsso_account_id=1\nsso_role_name=r\n",
            path("printed", &printed.to_string()),
        ),
    );
    let (home_path, container) =
        (home.path().display().to_string(), format!("{}/container", mock.url));
    let everywhere = [
        ("HOME", &*home_path),
        ("PATH", "/bin"),
        ("AWS_REGION", REGION),
        ("AWS_ENDPOINT_URL", &mock.url),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &mock.url),
        ("ALL_PROXY", &mock.url),
    ];
    let connect = |mechanism: &str, options: &str, environment: &[(&str, &str)]| {
        let (address, message) = broker();
        let file = format!(
            "bootstrap.servers={address}\nsecurity.protocol=SASL_PLAINTEXT\n{mechanism} {options};"
        );
        let outcome = doctor(&file, &[&everywhere, environment].concat());
        assert!(!outcome.1.contains("hunter2") && !outcome.1.contains(TOKEN), "{}", outcome.1);
        (outcome, message)
    };

    let keys = [("AWS_ACCESS_KEY_ID", "ENVIRONMENT"), ("AWS_SECRET_ACCESS_KEY", SECRET)];
    let web =
        [("AWS_WEB_IDENTITY_TOKEN_FILE", &*path("web", "from-kubernetes")), ("AWS_ROLE_ARN", ROLE)];
    let assumed = format!("awsRoleArn=\"{ROLE}\" awsRoleExternalId=partner");
    for (id, mechanism, options, environment) in [
        ("ENVIRONMENT", IAM, "", &keys[..]),
        ("ENVIRONMENT", OAUTH, "", &keys),
        ("PROFILE", IAM, "awsProfileName=keys", &keys),
        ("PROFILE", OAUTH, "", &[("AWS_PROFILE", "keys")]),
        ("PROCESS", IAM, "", &[("AWS_PROFILE", "process")]),
        ("SSO", IAM, "", &[("AWS_PROFILE", "sso")]),
        ("ASSUMED", IAM, "awsProfileName=role", &[]),
        ("ASSUMED", OAUTH, &assumed, &keys),
        ("WEB", IAM, "", &web),
        ("CONTAINER", IAM, "", &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container)]),
        ("INSTANCE", IAM, "", &[]),
    ] {
        let (outcome, message) = connect(mechanism, options, environment);
        assert_says(&outcome, 0, &["ok    SASL"]);
        let mut ours = fields(&message.join().unwrap());
        assert!(ours.remove("user-agent").unwrap().starts_with("kajaq/"));
        assert_eq!(ours.remove("version").as_deref(), (mechanism == IAM).then_some("2020_10_22"));
        let signed = aws_signer(&json!({
            "id": id, "secret": SECRET, "token": (id != "ENVIRONMENT").then_some(TOKEN), "region": REGION,
            "date": ours["x-amz-date"], "host": (mechanism == IAM).then_some("127.0.0.1"),
        }));
        let lowered = |(name, value): (&String, &Value)| {
            (name.to_lowercase(), value.as_str().unwrap().to_owned())
        };
        let mut theirs: BTreeMap<_, _> = signed.as_object().unwrap().iter().map(lowered).collect();
        theirs.remove("user-agent");
        assert_eq!(ours, theirs, "{id}");
    }
    assert!(mock.requests().iter().all(|request| !request.starts_with("CONNECT")));
    let (outcome, _) = connect(IAM, "", &[("AWS_EC2_METADATA_DISABLED", "true")]);
    assert_says(&outcome, 1, &["FAIL  SASL", "no AWS credentials were found"]);
}
