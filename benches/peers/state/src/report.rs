//! The rates of several runs, as a table shows them.

use std::fmt;

/// Records or keys per CPU-second.
#[derive(Default)]
pub struct Rates(Vec<f64>);

impl Rates {
    pub fn add(&mut self, count: usize, cpu_seconds: f64) {
        self.0.push(count as f64 / cpu_seconds);
        self.0.sort_by(f64::total_cmp);
    }

    pub fn median(&self) -> f64 {
        (self.0[(self.0.len() - 1) / 2] + self.0[self.0.len() / 2]) / 2.0
    }
}

/// In thousands.
impl fmt::Display for Rates {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.0}", self.median() / 1e3)?;
        match self.0[..] {
            [least, .., most] => write!(formatter, " ({:.0} to {:.0})", least / 1e3, most / 1e3),
            _ => Ok(()),
        }
    }
}
