//! `kajaq files receive`, on records that Java's client wrote.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn a_finished_files_replayed_tail_neither_overwrites_it_nor_blocks_commits() {
    let plain = |name, text: &str| vec![Record::new(text).key(name), Record::tombstone().key(name)];
    for [a, b] in
        [[chunks(1, "a", "A1A2"), chunks(2, "b", "B1B2")], [plain("a", "A1A2"), plain("b", "B1B2")]]
    {
        let site = Site::new(1);
        site.produce(&[a[0].clone(), b[0].clone(), a[1].clone()]);
        // As a static member, its successor need not wait for its session to end.
        let receiver = |words| site.receiver(&format!("--out out -X group.instance.id=one{words}"));
        let first = receiver("");
        site.await_file("out/a", "A1A2");
        wait_until("a commit at B's first chunk", || site.committed() == [Some(1)]);
        drop(first);

        site.produce(&b[1..]);
        assert_says(&receiver(" --until-end").finish(0), &["received 1 file,"]);
        site.assert_holds("out", &texts([("a", "A1A2"), ("b", "B1B2")]));
        assert_eq!(site.committed(), [Some(4)]);
        let left: Vec<_> = fs::read_dir(site.path("out/.kajaq")).unwrap().collect();
        assert_eq!(left.len(), 1, "only the lock stays: {left:?}");
    }
}

#[test]
fn duplicate_interleaved_and_shuffled_chunks_are_fine() {
    let site = Site::new(3);
    let versions = ["from the first sender", "the second one's, of the same name"];
    let files =
        [chunks(1, "same", versions[0]), chunks(2, "same", versions[1]), chunks(3, "c", "other")];
    let (mut random, mut records) =
        (fastrand::Rng::with_seed(1), [files.concat(), files.concat()].concat());
    random.shuffle(&mut records);
    records.iter_mut().for_each(|record| record.partition = random.i32(0..3));
    site.produce(&records);
    assert_says(&site.receive(0), &["received 3 files"]);
    let out = site.files("out");
    assert!(versions.iter().any(|version| out["same"] == version.as_bytes()));
    assert_eq!(out["c"], b"other");
}

#[test]
fn a_rebalance_to_a_receiver_on_another_disk_loses_nothing() {
    let site = Site::new(2);
    let files = [0, 1].map(|partition| {
        let chunks = chunks(partition as u64, &format!("{partition}"), "first, last");
        chunks.into_iter().map(|record| record.partition(partition)).collect::<Vec<_>>()
    });
    let early = chunks(9, "early", "e").remove(0).partition(0);
    site.produce(&[&files[0][..3], &files[1][..3], &[early]].concat());
    let first = site.receiver("--out one");
    site.await_file("one/early", "e");
    let second = site.receiver("--out two");
    wait_until("a partition each", || {
        let members = site.kafka.admin().group(&site.group).unwrap().members;
        members.len() == 2 && members.iter().all(|member| member.assignment.len() == 1)
    });
    site.produce(&[&files[0][3..], &files[1][3..]].concat());
    wait_until("both commits", || site.committed() == [Some(7), Some(6)]);
    first.stop();
    second.stop();
    let (mut all, two) = (site.files("one"), site.files("two"));
    assert_eq!((all.len(), two.len()), (2, 1));
    all.extend(two);
    assert_eq!(all, texts([("0", "first, last"), ("1", "first, last"), ("early", "e")]));
}

#[test]
fn an_unfinished_file_is_listed_and_later_expires() {
    let site = Site::new(1);
    site.produce(&[&chunks(1, "half", "abcdef")[..2], &chunks(2, "whole", "w")].concat());
    let place = format!("({}[0] offset 0)", site.topic);
    assert_says(&site.receive(1), &[&format!("unfinished: half: 4 of 6 bytes {place}")]);
    assert_eq!(site.committed(), [Some(0)]);

    let mut receiver = site.receiver("--out out --expire 1s");
    receiver.await_log(&format!(
        "half: not written: its sender abandoned it after 4 of 6 bytes {place}"
    ));
    assert_says(&receiver.stop(), &["received 0 files"]);
    assert_eq!(site.committed(), [Some(3)]);
    site.receive(0);
    site.assert_holds("out", &texts([("whole", "w")]));
}

#[test]
fn bad_files_are_reported_and_no_name_leads_outside() {
    let site = Site::new(1);
    for directory in ["out/taken", "elsewhere"] {
        fs::create_dir_all(site.path(directory)).unwrap();
    }
    fs::write(site.path("elsewhere/kept"), "kept").unwrap();
    symlink(site.path("elsewhere"), site.path("out/link")).unwrap();
    symlink("../elsewhere/kept", site.path("out/file-link")).unwrap();
    let absolute = site.path("elsewhere/absolute");
    let names = ["../elsewhere/up", absolute.to_str().unwrap(), "..\\x", "link/x", ".kajaq/lock"];
    let names = names.into_iter().chain(["taken", "file-link", "file-link/x"]);
    let mut records: Vec<_> =
        (1..).zip(names).flat_map(|(id, name)| chunks(id, name, "text")).collect();
    records.extend([
        Record::new("x").key("../elsewhere/plain"),
        Record::tombstone().key("../elsewhere/plain"),
    ]);
    records.push(Record::new("no key"));
    records.extend(chunks(20, "corrupt", "text"));
    records.last_mut().unwrap().value = Some("XT".into());
    site.produce(&records);

    let phrases = [
        "../elsewhere/up: not written: a part of the name is",
        "the name is an absolute path",
        "the name has a backslash",
        "link/x: not written: a symbolic link stands",
        "file-link/x: not written: a file stands",
        "taken: not written: it cannot have this name",
        "the record has no key",
        &format!("corrupt: not written: its SHA-256 is {}", sha256(b"teXT")),
        "error: 10 failed",
    ];
    assert_says(&site.receive(1), &phrases);
    site.assert_holds("elsewhere", &texts([("kept", "kept")]));
    site.assert_holds("out", &texts([("file-link", "text")]));
    site.receive(0);
}

#[test]
fn a_disk_that_takes_no_more_stops_the_receiver_and_loses_nothing() {
    let site = Site::new(1);
    site.write("large", noise(3_000_000));
    site.start("send in").finish(0);
    // A limit on the size of files fails a write as a full disk does, and needs no privilege.
    let limited = "trap '' XFSZ; ulimit -f 1000; exec \"$0\" files receive --out out \"$@\"";
    let arguments = ["-c", limited, KAJAQ, "-t", &site.topic, "--group", &site.group];
    let log = site.spawn(Command::new("sh").args(arguments)).finish(1);
    assert_says(&log, &["cannot write large in out: File too large", "not committed"]);
    site.assert_holds("out", &Files::new());
    site.receive(0);
    site.assert_holds("out", &site.files("in"));
}

#[test]
fn a_newer_format_is_not_skipped() {
    let site = Site::new(1);
    site.produce(&[Record::new("x").key("a").header("kajaq.file.version", "2")]);
    assert_says(&site.receive(1), &["offset 0: the chunk is of version 2"]);
    assert_eq!(site.committed()[0].unwrap_or(0), 0);
}
