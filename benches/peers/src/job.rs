//! The kinds of work that contenders do.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Job {
    /// Consume as a group, apply the social filter, produce with key and timestamp, and commit.
    Pipeline,
    /// Write the lines of a file over and over, with no key.
    Produce,
    /// Read a topic as a group, and commit.
    Consume,
    /// Time records from producer to consumer, at 10,000 a second with no linger.
    Latency,
    /// As the pipeline, with the events filter.
    Events,
    /// As the pipeline, with the further stages of `stages.yaml`.
    Stages,
}

impl Job {
    pub fn title(self) -> &'static str {
        match self {
            Self::Pipeline | Self::Events | Self::Stages => "Consume, reshape, produce",
            Self::Produce => "Produce",
            Self::Consume => "Consume",
            Self::Latency => "From produce to consume",
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Pipeline => "pipeline",
            Self::Produce => "produce",
            Self::Consume => "consume",
            Self::Latency => "latency",
            Self::Events => "events",
            Self::Stages => "stages",
        }
    }
}

/// What one run is to do.
pub struct Task {
    pub job: Job,
    pub brokers: String,
    /// The path of the CA certificate, if the brokers speak TLS.
    pub ca_file: Option<String>,
    /// The topic to read or, for a job that starts with writing, a file with a value on each line.
    pub input: String,
    pub output: String,
    pub group: String,
    pub codec: String,
    pub records: usize,
}

impl Task {
    /// What every peer takes.
    pub fn arguments(&self) -> [String; 7] {
        let Self { job, brokers, input, output, group, codec, records, .. } = self;
        [job.word(), brokers, input, output, group, codec, &records.to_string()].map(str::to_owned)
    }

    /// The same as environment variables, for a contender that has a configuration file.
    pub fn variables(&self) -> [(&str, &str); 5] {
        [
            ("BROKERS", &self.brokers),
            ("INPUT", &self.input),
            ("OUTPUT", &self.output),
            ("GROUP", &self.group),
            ("CODEC", &self.codec),
        ]
    }
}
