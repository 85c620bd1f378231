//! `kajaq files send`, and the library.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Arc, Mutex};

use kajaq::client::Config;
use kajaq::files::{Event, Receiver, Sender, Watcher};

use super::*;

#[test]
fn files_of_every_size_and_script_arrive_identical() {
    for (flags, partitions_used) in [("", 1), (" --chunk-size 10KiB", 1), (" --spread", 3)] {
        let (site, files) = (Site::new(3), assortment());
        files.iter().for_each(|(name, bytes)| site.write(name, bytes));
        assert_says(&site.start(&format!("send in{flags}")).finish(0), &["sent 5 files, 4.3 MB"]);
        assert_says(&site.receive(0), &["received 5 files"]);
        site.assert_holds("out", &files);
        let ends = site.kafka.admin().end_offsets(&site.topic);
        assert_eq!(
            site.committed().into_iter().map(|it| it.unwrap_or(0)).collect::<Vec<_>>(),
            ends
        );

        let mut records = site.kafka.java().consume(&site.topic);
        records.retain(|record| record.key_text() == "deep/er/large.iso");
        records.sort_by_key(|record| header(record, "position").unwrap().parse::<u64>().unwrap());
        let bytes: Vec<_> = records.iter().map(|it| it.value.clone().unwrap()).collect();
        assert_eq!(header(records.last().unwrap(), "sha256"), Some(&*sha256(&bytes.concat())));
        assert_eq!(records.len(), if flags.contains("10KiB") { 421 } else { 17 });
        let partitions: BTreeSet<_> = records.iter().map(|record| record.partition).collect();
        assert_eq!(partitions.len(), partitions_used);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_changes_while_it_is_read_is_sent_again_and_never_published_torn() {
    let site = Site::new(1);
    site.write("log", noise(4_000_000));
    let (config, path) = (Config::new(&site.kafka.bootstrap()), site.path("in/log"));
    let writer = Mutex::new(fs::File::options().write(true).open(&path).ok());
    let sender = Sender::new(config.clone(), &site.topic).on_event(move |_| {
        if let Some(mut file) = writer.lock().unwrap().take() {
            file.write_all(b"changed").unwrap();
        }
    });
    // Each of the three can be spawned.
    let watcher = Watcher::new(sender.clone(), site.path("nowhere"));
    let watched = tokio::spawn(async move { watcher.run_until(async {}).await });
    assert!(watched.await.unwrap().unwrap_err().is_usage());
    let sent = tokio::spawn(async move { sender.send([path]).await }).await.unwrap().unwrap();
    assert_eq!((sent.files, sent.bytes), (1, 4_000_000));

    let done = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&done);
    let receiver = Receiver::new(config.group_id(&site.group), &site.topic, site.path("out"));
    let receiver = receiver.until_end(true).on_event(move |event| {
        if let Event::Done { name, size, .. } = event {
            noted.lock().unwrap().push((name.to_owned(), size));
        }
    });
    assert!(
        tokio::spawn(async move { receiver.run().await }).await.unwrap().unwrap().is_complete()
    );
    assert_eq!(*done.lock().unwrap(), [("log".to_owned(), 4_000_000)]);
    assert!(site.files("out")["log"].starts_with(b"changed"));
    site.assert_holds("out", &site.files("in"));
    let records = site.kafka.java().consume(&site.topic);
    assert_eq!(records.iter().filter(|it| header(it, "cancelled").is_some()).count(), 1);
}

#[test]
fn a_properties_file_from_windows_names_the_topic_and_directories() {
    let site = Site::new(1);
    let text = format!(
        "\u{feff}topic={}\r\nwatchdir=C:\\new\r\noutdir = D:\\temp\\\r\ngroup.id={}\r\n",
        site.topic, site.group
    );
    site.scratch.write("app.properties", text);
    fs::create_dir(site.path(r"C:\new")).unwrap();
    fs::write(site.path(r"C:\new/a"), "text").unwrap();
    let start =
        |verb| site.spawn(Command::new(KAJAQ).args(["files", verb, "-F", "app.properties"]));
    let running = [start("watch"), start("receive")];
    site.await_file(r"D:\temp\/a", "text");
    running.into_iter().for_each(|command| drop(command.stop()));
}

#[test]
fn mistakes_are_named() {
    let mut site = Site::new(1);
    site.write("a/x", noise(2_000_000));
    site.write("b/x", "");
    site.write("c/back\\slash", "");
    site.write("c/good", "fine");
    for (words, status, phrase) in [
        ("send nothing", 2, "nothing: No such file"),
        ("send in/a in/b", 2, "would both be named x"),
        ("send in/a --chunk-size 0", 2, "at least 1 byte"),
        ("send in/a --chunk-size big", 2, "expected a size"),
        ("send in/a -X acks=1", 2, "needs acks=all"),
        ("send in/a --chunk-size 1.5MB", 1, "try a lower --chunk-size"),
        ("send in/c", 1, "back\\slash: the name has a backslash"),
        ("watch", 2, "watchdir"),
        ("watch in/a --move-to in", 2, "cannot be moved"),
        ("receive --out out", 2, "needs a group"),
    ] {
        assert_says(&site.start(words).finish(status), &[phrase]);
    }
    site.receive(0);
    site.assert_holds("out", &texts([("good", "fine")]));
    site.topic = site.kafka.topic_with("files", 1, &[("cleanup.policy", "compact")]);
    assert_says(&site.start("send in/b").finish(2), &["is compacted"]);
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_terminal_shows_a_progress_bar() {
    let site = Site::new(1);
    site.write("large", noise(3_000_000));
    for words in ["send in".into(), format!("receive --out out --until-end -G {}", site.group)] {
        let line = format!("\"$KAJAQ\" files {words} -t {}", site.topic);
        let mut terminal = Command::new("script");
        terminal.args(["-qec", &line, "/dev/null"]).env("KAJAQ", KAJAQ).env("TERM", "xterm");
        let screen = site.spawn(terminal.stdin(std::process::Stdio::piped())).finish(0);
        assert_says(&screen, &["[####################] 100%  3.0 MB of 3.0 MB", "1 done  large"]);
    }
    assert!(!site.start("send in").finish(0).contains(['#', '\x1b']));
}
