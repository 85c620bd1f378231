//! The plain format, both ways against Java's client.

use super::*;

#[test]
fn files_from_a_java_sender_are_received() {
    let (site, files) = (Site::new(3), assortment());
    let mut records = Vec::new();
    for (name, bytes) in &files {
        let values = [&[][..]].into_iter().chain(bytes.chunks(10_240)).map(Record::new);
        let all = values.chain([Record::tombstone()]).map(|record| record.key(&**name));
        records.extend(all.enumerate());
    }
    // Interleaved, as several senders would leave them.
    records.sort_by_key(|(index, _)| *index);
    site.produce(&records.into_iter().map(|(_, record)| record).collect::<Vec<_>>());
    site.receive(0);
    site.assert_holds("out", &files);
}

#[test]
fn a_java_receiver_reads_what_is_sent_plain() {
    let (site, files) = (Site::new(3), assortment());
    files.iter().for_each(|(name, bytes)| site.write(name, bytes));
    site.start("send in --plain --chunk-size 10240").finish(0);
    let (mut open, mut whole) = (Files::new(), Files::new());
    for record in site.kafka.java().consume(&site.topic) {
        assert_eq!(record.headers, []);
        let name = record.key_text().to_owned();
        match record.value {
            Some(chunk) => open.entry(name).or_default().extend(chunk),
            None => assert!(
                whole.insert(name.clone(), open.remove(&name).unwrap_or_default()).is_none()
            ),
        }
    }
    assert!(open.is_empty() && whole == files);
}
