//! Where the documents are served from: a table of PostgreSQL, or with its feature MongoDB.

use std::path::PathBuf;

use kajaq_testcontainers::{MongoDb, Postgres, Scratch};
use serde_json::Value;

const SERVE: &str = include_str!("serve.yaml");

/// A database of its own, which Debezium does not read.
const TABLE: &str = r"
    CREATE DATABASE serving;
    \connect serving
    CREATE TABLE customers (id bigint PRIMARY KEY, document jsonb NOT NULL);";

const DOCUMENTS: &str = r"
    \connect serving
    SELECT document || jsonb_build_object('_id', id) FROM customers ORDER BY id;";

pub enum Store<'a> {
    Postgres(&'a Postgres),
    MongoDb(MongoDb),
}

impl<'a> Store<'a> {
    pub fn start(postgres: &'a Postgres) -> Self {
        if cfg!(feature = "mongodb") {
            return Self::MongoDb(MongoDb::start());
        }
        postgres.run(TABLE);
        Self::Postgres(postgres)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Postgres(_) => "The served table",
            Self::MongoDb(_) => "MongoDB",
        }
    }

    /// The variable that its output takes the URL from, and that URL.
    pub fn variable(&self) -> (&'static str, String) {
        match self {
            Self::Postgres(postgres) => (
                "POSTGRES_URL",
                format!("postgres://postgres@127.0.0.1:{}/serving", postgres.port()),
            ),
            Self::MongoDb(mongodb) => ("MONGODB_URL", mongodb.url()),
        }
    }

    /// Writes the last pipeline, with this as its output.
    pub fn write_pipeline(&self, directory: &Scratch) -> PathBuf {
        let yaml = match (self, SERVE.split_once("\noutput:")) {
            (Self::MongoDb(_), Some((front, _))) => {
                [front, include_str!("mongodb.yaml")].join("\n")
            }
            _ => SERVE.to_owned(),
        };
        directory.write("serve.yaml", yaml)
    }

    /// In order of `_id`.
    pub fn documents(&self) -> Vec<Value> {
        match self {
            Self::Postgres(postgres) => json_rows(postgres, DOCUMENTS),
            Self::MongoDb(mongodb) => mongodb.documents("insurance", "customers"),
        }
    }
}

pub fn json_rows(postgres: &Postgres, query: &str) -> Vec<Value> {
    postgres.run(query).lines().map(|row| serde_json::from_str(row).expect("it is JSON")).collect()
}
