use std::path::{Path, PathBuf};
use std::process::Command;

use kajaq_testcontainers::{Record, Scratch, wait_until};
use serde_json::{Value, json};

use super::*;
use crate::pipeline::harness::{project_file, side_by_side};

fn rolling(directory: &Scratch, partitions: i32) -> Job<'static> {
    job(partitions).set("output", json!({"file": {"directory": directory.path()}}))
}

/// The files that are not hidden, in order of their paths.
pub(super) fn visible(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let shown = entries.filter(|path| !path.ends_with(".kajaq"));
    let mut files =
        Vec::from_iter(shown.flat_map(|it| if it.is_dir() { visible(&it) } else { vec![it] }));
    files.sort();
    files
}

/// By gzip's and zstd's own programs, which fail on a file that is not whole.
fn read(path: &Path) -> String {
    let command = match path.extension().unwrap().to_str().unwrap() {
        "gz" => &["gzip", "-dc"][..],
        "zst" => &["zstd", "-dc"],
        _ => &["cat"],
    };
    let output = Command::new(command[0]).args(&command[1..]).arg(path).output().unwrap();
    assert!(output.status.success() && output.stdout.ends_with(b"\n"), "{path:?} is not whole");
    String::from_utf8(output.stdout).unwrap()
}

pub(super) fn events(directory: &Path) -> Vec<u64> {
    let text: String = visible(directory).iter().map(|path| read(path)).collect();
    text.lines().map(number).collect()
}

#[test]
fn the_example_writes_a_directory_for_each_hour() {
    let (directory, job) = (Scratch::new("archive"), job(1));
    let at = |n: i64, minutes: i64| {
        Record::new(json!({"n": n}).to_string()).timestamp(minutes * 60_000 + 1_767_225_600_000)
    };
    job.kafka.admin().set_topic_config(&job.from, "retention.ms", "-1");
    job.feed(&[at(0, 0), at(1, 60), at(2, 59)]);
    let mut example = job.example("archive");
    Kajaq::spawn(example.arg("--until-end").env("DIRECTORY", directory.path())).ends(0);
    let [first, second] = &visible(directory.path())[..] else { panic!("there are not two files") };
    for (path, hour, lines) in
        [(first, "00", "{\"n\":0}\n{\"n\":2}\n"), (second, "01", "{\"n\":1}\n")]
    {
        let name = path.strip_prefix(directory.path()).unwrap().to_str().unwrap();
        assert!(name.starts_with(&format!("date=2026-01-01/hour={hour}/orders-")), "{name}");
        assert_eq!((name.ends_with(".jsonl.gz"), &*read(path)), (true, lines));
    }
}

#[test]
fn what_was_committed_before_a_kill_appears_in_whole_files() {
    side_by_side(&["none", "gzip", "zstd"], |compression| {
        let directory = Scratch::new("rolling");
        let job = rolling(&directory, 2).set("output/file/compression", compression);
        let job = job.set("output/file/max_size", 1000);
        feed_events(&job, 0..250);
        let kajaq = job.start();
        job.await_no_lag();
        feed_events(&job, 250..500);
        kill_when(kajaq, "more to be committed", || committed(&job) > 250);
        assert!((1..500).contains(&events(directory.path()).len()));
        // As a crash in the middle of a write would leave it.
        for entry in std::fs::read_dir(directory.path().join(".kajaq")).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().unwrap() == "data" {
                std::fs::write(&path, [std::fs::read(&path).unwrap(), b"{\"n".into()].concat())
                    .unwrap();
            }
        }
        job.run(0);
        assert_all_in_order(events(directory.path()), 500);
        assert!(visible(directory.path()).iter().all(|path| read(path).len() <= 1000));
    });
}

#[test]
fn a_file_that_the_first_format_left_open_is_completed() {
    let directory = Scratch::new("rolling");
    std::fs::create_dir(directory.path().join(".kajaq")).unwrap();
    let state = std::fs::read(project_file("tests/fixtures/rolling-file-1.state")).unwrap();
    directory.write(".kajaq/a.state", state);
    directory.write(".kajaq/a.data", "{\"n\":1}\n{\"n\":2}\n{\"n\"");
    let output = json!({"file": {"directory": directory.path()}});
    Kajaq::run(json!({"input": {"stdin": {}}, "output": output}), &[]).ends(0);
    assert_eq!(directory.read("day/part-a.jsonl"), "{\"n\":1}\n{\"n\":2}\n");
    assert_eq!(std::fs::read_dir(directory.path().join(".kajaq")).unwrap().count(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_takes_no_more_is_waited_for() {
    let (directory, files) = (Scratch::new("rolling"), Scratch::new("config"));
    let job = rolling(&directory, 1).query(r#".padding = "x" * 1000"#);
    feed_events(&job, 0..600);
    // A limit on the size of files stands in for a full disk, which only root could make.
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -S -f 100; exec "$0" run "$1" --until-end"#]);
    limited.arg(env!("CARGO_BIN_EXE_kajaq")).arg(files.write("job.yaml", job.config.to_string()));
    let kajaq = Kajaq::spawn(&mut limited);
    kajaq.await_log("and will try again: File too large");
    assert!(committed(&job) <= 100 && visible(directory.path()).is_empty());
    let id = kajaq.process.id().to_string();
    assert!(
        Command::new("prlimit")
            .args(["--fsize=unlimited:", "--pid", &id])
            .status()
            .unwrap()
            .success()
    );
    kajaq.ends(0);
    assert_eq!(events(directory.path()), Vec::from_iter(0..600));
}

#[test]
#[cfg(unix)]
fn no_record_names_a_path_outside_the_directory() {
    let (base, job) = (Scratch::new("rolling"), job(1));
    let (directory, outside) = (base.path().join("inside"), base.path().join("outside"));
    [&directory, &outside].iter().for_each(|path| std::fs::create_dir(path).unwrap());
    std::os::unix::fs::symlink(&outside, directory.join("link")).unwrap();
    let dead = job.to.clone();
    let job = job.set("output", json!({"file": {"directory": directory, "name": ".name"}}));
    let absolute = outside.join("x").display().to_string();
    let bad = [
        "../outside/x",
        &absolute,
        "link/x",
        ".kajaq/x",
        "a//b",
        "a\\b",
        "a\nb",
        "",
        &"x".repeat(201),
    ];
    // More names than there may be open files.
    let names = bad.iter().map(|name| name.to_string()).chain((0..105).map(|n| format!("é/{n}")));
    job.feed(&Vec::from_iter(
        names.map(|name| Record::new(json!({"n": 0, "name": name}).to_string())),
    ));
    let job = job.dead_letters(&dead);
    job.run(0);
    let letters = dead_letters(&job, &dead);
    assert!(letters.iter().all(|(_, why)| why.contains("cannot name a file")), "{letters:?}");
    assert_eq!((letters.len(), visible(&outside).len()), (bad.len(), 0));
    assert_eq!(visible(&directory).len(), 105);
}

#[test]
fn behind_state_a_file_outlasts_many_commits_and_closes_by_its_age() {
    let directory = Scratch::new("rolling");
    let job = rolling(&directory, 1).set("pipeline/processors", Value::from([dedupe()]));
    let kajaq = job.start();
    for round in 0..3 {
        feed_events(&job, round * 10..round * 10 + 20);
        job.await_no_lag();
    }
    kajaq.stop();
    assert_eq!(visible(directory.path()).len(), 1);
    let job = job.set("output/file/max_age", "200ms");
    feed_events(&job, 30..50);
    let _kajaq = job.start();
    wait_until("a file to close", || events(directory.path()).len() >= 50);
    assert_eq!(events(directory.path()), Vec::from_iter(0..50));
}

#[test]
#[ignore = "long: run by .ci/full"]
#[cfg(target_os = "linux")]
fn long_a_file_of_a_gigabyte_holds_no_input() {
    let directory = Scratch::new("rolling");
    let job = rolling(&directory, 2).set("output/file/max_size", "2GB");
    let value = json!("x".repeat(99_997)).to_string();
    job.kafka
        .kcat()
        .set("compression.codec", "lz4")
        .produce(&job.from, (0..10_000).map(|_| Record::new(&*value)));
    let kajaq = job.start();
    job.await_no_lag();
    let peak = crate::pipeline::memory::peak_megabytes(&kajaq);
    assert!(peak < 128 && visible(directory.path()).is_empty(), "{peak} MB");
    kajaq.stop();
    let sizes = visible(directory.path()).into_iter().map(|path| path.metadata().unwrap().len());
    assert_eq!(Vec::from_iter(sizes), [1_000_000_000]);
}
