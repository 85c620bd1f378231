//! `kajaq files watch`

use std::io::Write;

use super::*;

/// The name and contents of each transfer in a topic of one partition and small files.
fn sent(site: &Site) -> Vec<String> {
    let records = site.kafka.java().consume(&site.topic);
    let mut sent: Vec<_> =
        records.iter().map(|it| format!("{}={}", it.key_text(), it.text())).collect();
    sent.sort();
    sent
}

#[test]
fn a_restart_misses_nothing_and_repeats_nothing() {
    for flags in ["", " --poll"] {
        let site = Site::new(1);
        let watch = || site.start(&format!("watch in --settle 300ms --skip-suffix .part{flags}"));
        site.write("before", "1");
        site.write("edited", "2");
        let mut watcher = watch();
        watcher.await_log("sent before ");
        site.write("new/directory/file.part", "3");
        site.write("skipped.part", "4");
        fs::rename(site.path("in/new/directory/file.part"), site.path("in/new/directory/file"))
            .unwrap();
        watcher.await_all(&["sent edited ", "sent new/directory/file "]);
        drop(watcher);

        site.write("edited", "5");
        site.write("meanwhile", "6");
        let mut watcher = watch();
        watcher.await_all(&["sent edited ", "sent meanwhile "]);
        assert_says(&watch().finish(1), &["another watcher"]);
        watcher.stop();
        assert_eq!(
            sent(&site),
            ["before=1", "edited=2", "edited=5", "meanwhile=6", "new/directory/file=3"]
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn slow_writers_are_waited_for_however_long_they_pause() {
    let site = Site::new(1);
    let begin = |name: &str| {
        let mut file = fs::File::create(site.path("in").join(name)).unwrap();
        file.write_all(b"begun").map(|()| file).unwrap()
    };
    let early = begin("early");
    let mut watcher = site.start("watch in --settle 100ms");
    watcher.await_log("watching");
    let late = begin("late");
    // Each of these takes longer than the slow ones would to settle.
    for name in ["a", "b", "c"] {
        site.write(name, "");
        watcher.await_log(&format!("sent {name} "));
    }
    for mut file in [early, late] {
        file.write_all(b", ended").unwrap();
    }
    watcher.await_all(&["sent early ", "sent late "]);
    assert_eq!(sent(&site), ["a=", "b=", "c=", "early=begun, ended", "late=begun, ended"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_close_or_a_rename_needs_no_settling() {
    let site = Site::new(1);
    let mut watcher = site.start("watch in --settle 1h");
    watcher.await_log("watching");
    site.write("closed", "1");
    fs::rename(site.scratch.write("outside", "2"), site.path("in/renamed")).unwrap();
    watcher.await_all(&["sent closed ", "sent renamed "]);
    assert_eq!(sent(&site), ["closed=1", "renamed=2"]);
}

#[test]
fn what_is_acknowledged_is_moved_or_deleted() {
    for (flag, left) in [("--delete", texts([])), ("--move-to in/done", texts([("done/a/b", "1")]))]
    {
        let site = Site::new(1);
        site.write("a/b", "1");
        let mut watcher = site.start(&format!("watch in --settle 100ms {flag}"));
        watcher.await_log("sent a/b ");
        site.assert_holds("in", &left);
        site.write("next", "2");
        watcher.await_log("sent next ");
        assert_eq!(sent(&site), ["a/b=1", "next=2"]);
    }
}

#[test]
fn nothing_is_deleted_during_an_outage() {
    use kajaq_testcontainers::{Action, Fault, api};

    let site = Site::new(1);
    site.write("a", "1");
    let proxy = site.kafka.proxy();
    let outage = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Cut);
    let flags = format!("-X message.timeout.ms=500 -b {}", proxy.bootstrap());
    let mut watcher = site.start(&format!("watch in --settle 100ms --delete {flags}"));
    watcher.await_log("it will be sent again");
    site.assert_holds("in", &texts([("a", "1")]));
    drop(outage);
    watcher.await_log("sent a ");
    site.assert_holds("in", &texts([]));
    site.receive(0);
    site.assert_holds("out", &texts([("a", "1")]));
}

#[cfg(target_os = "linux")]
#[test]
fn an_overflow_of_the_event_queue_loses_nothing() {
    let site = Site::new(1);
    let mut watcher = site.start("watch in --settle 100ms --skip-suffix .noise");
    watcher.await_log("watching");
    watcher.process.signal("STOP");
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    // Alternating, since the kernel merges equal events that follow each other.
    let mut noisy = ["in/a.noise", "in/b.noise"].map(|it| fs::File::create(site.path(it)).unwrap());
    (0..limit.trim().parse().unwrap()).for_each(|_: u32| {
        noisy.iter_mut().for_each(|file| file.write_all(b"x").unwrap());
    });
    site.write("unseen/first", "1");
    watcher.process.signal("CONT");
    watcher.await_all(&["overflowed", "sent unseen/first "]);
    site.write("unseen/second", "2");
    watcher.await_log("sent unseen/second ");
    assert_eq!(sent(&site), ["unseen/first=1", "unseen/second=2"]);
}
