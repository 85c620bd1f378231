//! Runs contenders in alternating order.

use std::cell::OnceCell;

use crate::contenders::{Client, Contender};
use crate::documents::Documents;
use crate::job::Job;
use crate::report::Row;
use crate::site::Site;
use crate::workload::Workload;
use crate::{Options, PARTITIONS};

/// A slow client gets this many times fewer records, which still keep it busy for seconds.
const FEWER: u32 = 6;

/// The input topics in one codec, each written when it is first needed.
pub struct Inputs<'a, 'b> {
    site: &'b Site<'b>,
    documents: &'b Documents,
    codec: &'a str,
    records: u32,
    /// For the fast clients, and for the slow.
    workloads: [OnceCell<Workload<'b>>; 2],
}

impl<'a: 'b, 'b> Inputs<'a, 'b> {
    pub fn new(site: &'b Site, documents: &'b Documents, codec: &'a str, records: u32) -> Self {
        Self { site, documents, codec, records, workloads: Default::default() }
    }

    pub fn of(&self, contender: &Contender) -> &Workload<'b> {
        self.workloads[usize::from(contender.client.is_slow())].get_or_init(|| {
            let records = self.records(contender) as usize;
            Workload::write(self.site, self.documents, self.codec, records, PARTITIONS)
        })
    }

    fn records(&self, contender: &Contender) -> u32 {
        if contender.client.is_slow() { self.records.div_ceil(FEWER) } else { self.records }
    }
}

/// Gives the rows by job, then by codec.
pub fn compete<'a>(
    site: &Site,
    documents: &Documents,
    records: u32,
    codecs: &'a [String],
    contenders: &'a [Contender],
    options: &Options,
) -> Vec<Row<'a>> {
    let mut all = Vec::new();
    for codec in codecs {
        let inputs = Inputs::new(site, documents, codec, records);
        for same_job in contenders.chunk_by(|a, b| a.job == b.job) {
            if same_job[0].job != Job::Latency || *codec == codecs[0] {
                all.extend(alternate(&inputs, same_job, options));
            }
        }
    }
    all.sort_by_key(|row| row.contender.job as u8);
    all
}

/// Round 0 does not count. In it the first contender warms the broker up, and a JVM itself.
pub fn alternate<'a: 'b, 'b>(
    inputs: &Inputs<'a, 'b>,
    contenders: &'a [Contender],
    options: &Options,
) -> Vec<Row<'a>> {
    let codec = inputs.codec;
    let row =
        |contender| Row { contender, codec, records: inputs.records(contender), runs: vec![] };
    let mut rows = Vec::from_iter(contenders.iter().map(row));
    let (mut order, mut jvm) = (Vec::from_iter(0..rows.len()), None);
    for round in 0..=options.rounds {
        for &index in &order {
            let Row { contender, runs, .. } = &mut rows[index];
            if round == 0 && index > 0 && contender.client != Client::Java {
                continue;
            }
            let usage = inputs.of(contender).run(contender.job, contender.client, |task| {
                contender.perform(inputs.site.kafka, task, &options.properties, &mut jvm)
            });
            let title = contender.job.title();
            eprintln!("{title}, {codec}, round {round}, {}: {usage}", contender.name);
            runs.extend((round > 0).then_some(usage));
        }
        order.reverse();
    }
    rows
}
