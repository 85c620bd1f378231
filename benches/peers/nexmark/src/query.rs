//! The queries.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Query {
    Q0,
    Q1,
    Q2,
    Q3,
    Q4,
    Q5,
    Q7,
    Q8,
    Q11,
}

impl Query {
    pub fn title(self) -> &'static str {
        match self {
            Self::Q0 => "pass through",
            Self::Q1 => "currency conversion",
            Self::Q2 => "selection",
            Self::Q3 => "local item suggestion",
            Self::Q4 => "average price",
            Self::Q5 => "hot items",
            Self::Q7 => "highest bid",
            Self::Q8 => "new users",
            Self::Q11 => "user sessions",
        }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
