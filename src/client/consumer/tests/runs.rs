use super::*;
use crate::client::Error;
use crate::client::consumer::decode::Decoder;
use crate::client::consumer::run::{AssignmentId, BatchReader, Run};

type Read = Vec<(i64, Vec<u8>)>;

fn scan(bytes: Vec<u8>, offset: i64, fetched: &Arc<Fetched>) -> Result<Option<Run>, Error> {
    Run::scan(&name(), AssignmentId::new(), offset, &data(bytes), fetched, |_, _| ())
}

fn read(run: &Run) -> Result<Read, Error> {
    let (mut reader, mut records) = (BatchReader::default(), Vec::new());
    for batch in run.batches() {
        for record in reader.records(batch)? {
            records.push(
                record.map(|record| (record.offset, record.value.unwrap_or_default().to_vec()))?,
            );
        }
    }
    Ok(records)
}

/// Reads as `recv` does.
fn decode(mut run: Run, decoder: &mut Decoder) -> Result<Read, Error> {
    let mut records = Vec::new();
    loop {
        let decoded = decoder.decode(&run)?;
        let each = (0..decoded.len()).map(|index| decoded.record(index));
        records
            .extend(each.map(|record| (record.offset, record.value.unwrap_or_default().to_vec())));
        if run.split_before(decoded.next_offset).is_none() {
            assert_eq!(decoded.next_offset, run.next_offset());
            return Ok(records);
        }
    }
}

/// Batches of mixed codecs and sizes, with gaps between them.
fn random_log(random: &mut fastrand::Rng, sizes: &[usize]) -> (Vec<u8>, Read) {
    let (mut bytes, mut records, mut offset) = (Vec::new(), Vec::new(), 0);
    for _ in 0..random.usize(1..8) {
        let start = offset + random.i64(0..3);
        offset = start + random.i64(1..6);
        let codec = random.choice([Codec::None, Codec::Lz4, Codec::Snappy]).unwrap();
        let size = *random.choice(sizes).unwrap();
        bytes.extend(batch(start..offset, 0, codec, size));
        records.extend((start..offset).map(|offset| (offset, value(offset, size))));
    }
    (bytes, records)
}

#[test]
fn however_a_run_is_cut_its_pieces_adjoin_and_give_each_record_once() {
    let (budget, mut decoder) = (Budget::new(1), Decoder::default());
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut bytes, mut expected) = random_log(&mut random, &[1, 1, 50, 50, 20_000]);
        let mut offset = random.i64(0..=expected.last().unwrap().0);
        expected.retain(|(at, _)| *at >= offset);
        let partial = batch(500..501, 0, Codec::None, 1);
        bytes.extend(&partial[..random.usize(..partial.len())]);
        let mut rest = scan(bytes, offset, &fetched(&budget, 1 << 20)).unwrap().unwrap();
        assert!(decode(rest.clone(), &mut decoder).unwrap() == expected, "seed {seed}");

        let mut pieces = Vec::new();
        for _ in 0..6 {
            pieces.extend(if random.bool() {
                rest.split_front(random.usize(..300))
            } else {
                rest.split_before(random.i64(0..40))
            });
        }
        pieces.push(rest);
        let mut records = Vec::new();
        for piece in pieces {
            assert_eq!((piece.start_offset(), budget.used()), (offset, 1), "seed {seed}");
            offset = piece.next_offset();
            let read = read(&piece).unwrap();
            assert!(read.len() <= piece.record_count(), "seed {seed}");
            records.extend(read);
        }
        assert!(records == expected, "seed {seed}");
        assert_eq!(budget.used(), 0);
    }
}

#[test]
fn mutated_batches_give_an_error_or_records_but_never_a_panic() {
    let (mut decoder, mut errors) = (Decoder::default(), 0);
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut bytes, _) = random_log(&mut random, &[1, 20]);
        for _ in 0..random.usize(1..4) {
            let index = random.usize(..bytes.len());
            bytes[index] = random.u8(..);
        }
        let mut fetched = fetched(&Budget::new(1), 1 << 16);
        Arc::get_mut(&mut fetched).unwrap().check_crcs = false;
        let Ok(Some(run)) = scan(bytes, random.i64(0..4), &fetched) else { continue };
        let outcome = read(&run);
        errors += usize::from(outcome.is_err());
        assert_eq!(decode(run, &mut decoder).ok(), outcome.ok(), "seed {seed}");
    }
    assert!(errors > 100);
}

#[test]
fn a_batch_that_expands_past_the_limit_is_an_error() {
    let run = scan(batch(7..9, 0, Codec::Lz4, 50_000), 7, &fetched(&Budget::new(1), 60_000))
        .unwrap()
        .unwrap();
    let error = read(&run).unwrap_err().to_string();
    assert!(error.contains("t[0]: the batch at offset 7") && error.contains("60000"), "{error}");
}
