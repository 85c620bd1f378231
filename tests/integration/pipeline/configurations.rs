//! `kajaq lint`, and every configuration that the documentation shows.

use std::path::{Path, PathBuf};

use kajaq_testcontainers::Scratch;

use super::harness::{Kajaq, command, project_file};

fn files_in(directory: &str, extension: &str) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(project_file(directory)).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

/// The text of each block of `language` in a Markdown file.
fn blocks(path: &Path, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(str::to_owned)
        .collect()
}

/// The examples, and the docs' blocks of YAML, which it writes to `files`.
pub fn documented(files: &Scratch) -> Vec<PathBuf> {
    let mut paths = files_in("examples", "yaml");
    for page in [".", "docs/guides", "docs/reference"].iter().flat_map(|it| files_in(it, "md")) {
        for (index, mut yaml) in blocks(&page, "yaml").into_iter().enumerate() {
            // An excerpt is completed with whichever end it leaves out.
            let input = "{kafka: {addresses: ['localhost:9092'], topics: [t], consumer_group: g}}";
            for (key, block) in [("input:", input), ("output:", "{stdout: {}}")] {
                if !yaml.lines().any(|line| line.starts_with(key)) {
                    yaml += &format!("{key} {block}\n");
                }
            }
            paths.push(
                files.write(&format!("{}-{index}.yaml", page.file_stem().unwrap().display()), yaml),
            );
        }
    }
    paths
}

#[test]
fn every_configuration_in_the_docs_and_examples_is_sound() {
    let files = Scratch::new("docs");
    let paths = documented(&files);
    files.write("total.jq", "{total}");
    files.write("total.avsc", r#""double""#);
    files.write("total.proto", "message Total {}");
    files.write("order.json", "{}");
    let mut lint = command();
    lint.args(["lint", "--deny-warnings"]).args(&paths).current_dir(files.path());
    lint.envs([("KAFKA_PASSWORD", "secret"), ("MONGODB_PASSWORD", "secret")]);
    // Without its feature, the one page that has a MongoDB output is refused for just that.
    let refused = usize::from(!cfg!(feature = "mongodb"));
    let log = Kajaq::spawn(&mut lint).ends(2 * refused as i32).log();
    assert_eq!(log.matches("has no MongoDB output").count(), refused, "{log}");
    assert_eq!(log.matches(".yaml: ok").count(), paths.len() - refused, "{log}");
    assert!(paths.len() > 10);
}

#[test]
fn lint_names_each_mistake_in_each_file() {
    let files = Scratch::new("lint");
    let sound = files.write("sound.yaml", "input: {stdin: {}}\r\noutput: {stdout: {}}\r\n");
    let wrong = files.write(
        "wrong.yaml",
        "input:\n  stdn: {}\noutput:\n  stdout: {}\npipeline: {threads: 1.5}\n",
    );
    let absent = files.path().join("absent.yaml");
    let kajaq = Kajaq::spawn(command().arg("lint").args([&wrong, &absent, &sound])).ends(2);
    for expected in [
        "wrong.yaml:2:3: input: unknown key `stdn`\n  hint: did you mean `stdin`?",
        "wrong.yaml:5:21: pipeline.threads: ",
        "absent.yaml: cannot be read",
        "sound.yaml: ok",
        "error: 3 errors",
    ] {
        kajaq.assert_logged(expected);
    }
    Kajaq::spawn(command().arg("run").arg(wrong)).ends(2).assert_logged("wrong.yaml:2:3");
}

#[test]
fn the_filters_of_the_migration_page_give_the_results_shown() {
    let page = PathBuf::from(project_file("docs/guides/migration.md"));
    let text = std::fs::read_to_string(&page).unwrap();
    let rows = text.lines().filter(|line| line.starts_with("| `{")).map(|line| {
        let cells: Vec<_> = line.trim_matches(['|', ' ']).split(" | ").collect();
        [2, 0, 3].map(|cell| cells[cell].trim_matches('`').replace("\\|", "|"))
    });
    let documents = blocks(&page, "json");
    let shown = blocks(&page, "jq").into_iter().zip(documents.chunks(2));
    let cases: Vec<_> = rows
        .chain(shown.map(|(filter, pair)| [filter, pair[0].clone(), pair[1].clone()]))
        .collect();
    assert_eq!(cases.len(), 17);
    for [filter, input, expected] in cases {
        let mut results = kajaq::jq::Output::new();
        kajaq::jq::Filter::compile(&filter).unwrap().run(input.as_bytes(), &mut results).unwrap();
        let parse = |json| serde_json::from_slice::<serde_json::Value>(json).unwrap();
        assert_eq!(
            results.iter().map(parse).collect::<Vec<_>>(),
            [parse(expected.as_bytes())],
            "{filter}"
        );
    }
}
