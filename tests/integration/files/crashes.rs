//! `kill -9` on either side.

use std::time::Duration;

use kajaq_testcontainers::{Action, Fault, api};

use super::*;

#[test]
fn sending_again_clears_what_a_killed_sender_left() {
    for flags in ["", " --spread"] {
        let site = Site::new(2);
        site.write("large", noise(4_305_657));
        let proxy = site.kafka.proxy();
        let stall = proxy.inject(Fault::request(api::PRODUCE).skip(1).always(), Action::Swallow);
        let sender = site.start(&format!("send in -b {}{flags}", proxy.bootstrap()));
        stall.await_hit();
        let ends = || site.kafka.admin().end_offsets(&site.topic);
        wait_until("the first chunk", || ends().iter().any(|end| *end > 0));
        drop(sender);
        assert_says(&site.receive(1), &["unfinished: large"]);
        site.assert_holds("out", &Files::new());

        site.start(&format!("send in{flags}")).finish(0);
        site.receive(0);
        site.assert_holds("out", &site.files("in"));
    }
}

/// Kills each side whenever it has done a random amount more, until every file has arrived.
fn survives_kills(seed: u64, flags: &str) {
    let (site, mut files) = (Site::new(4), assortment());
    let mut random = fastrand::Rng::with_seed(seed);
    for index in 0..5000 {
        // The large ones lie among the small, so that some kills come in the middle of one.
        let size = if index % 400 == 0 { 4_305_657 + index } else { random.usize(..3000) };
        files.insert(format!("{}/文件 {index}", index % 37), noise(size));
    }
    files.iter().for_each(|(name, bytes)| site.write(name, bytes));
    let commands = [
        format!("watch in --settle 50ms {flags}"),
        format!("receive --out out --group {} -X group.instance.id=one", site.group),
    ];
    let sent = || fs::read_to_string(site.path(&format!("in/.kajaq/{}.sent", site.topic)));
    let kills = std::thread::scope(|scope| {
        let torment = |side: usize, is_done: &dyn Fn() -> bool| {
            let (mut random, mut kills) = (fastrand::Rng::with_seed(seed + side as u64), 0);
            while !is_done() {
                assert!(kills < 500, "no end in sight");
                let (mut running, lines) = (site.start(&commands[side]), random.usize(1..500));
                let mut last = (0, std::time::Instant::now());
                wait_until("progress", || {
                    assert!(running.process.try_wait().unwrap().is_none(), "{}", running.log());
                    let count = running.log().lines().count();
                    last = if count > last.0 { (count, std::time::Instant::now()) } else { last };
                    count >= lines || last.1.elapsed() > Duration::from_secs(3)
                });
                std::thread::sleep(Duration::from_millis(random.u64(..60)));
                drop(running);
                kills += 1;
            }
            kills
        };
        let is_sent = || sent().is_ok_and(|text| text.lines().count() > files.len());
        let sender = scope.spawn(move || torment(0, &is_sent));
        let receiver = torment(1, &|| {
            let out = site.files("out");
            assert!(out.iter().all(|(name, bytes)| files[name] == *bytes), "a torn file appeared");
            out.len() == files.len()
        });
        [sender.join().unwrap(), receiver]
    });
    eprintln!("{flags}: the sender and the receiver were killed {kills:?} times");
    assert!(kills.iter().all(|kills| *kills >= 5), "{kills:?}");
    site.start(&format!("{} --until-end", commands[1])).finish(0);
    site.assert_holds("out", &files);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_5000_files_arrive_identical_through_kills_on_both_sides() {
    survives_kills(1, "--chunk-size 10KiB");
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_5000_spread_files_arrive_identical_through_kills_on_both_sides() {
    survives_kills(7, "--spread");
}
