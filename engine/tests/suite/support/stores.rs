use std::fs::File;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{Site, output, script, sorted};

/// Reads the sorted ids that a sink holds.
pub type Stored<'a> = &'a dyn Fn(&Site) -> Vec<i64>;

/// A PostgreSQL server.
pub struct Database {
    pub url: String,
    folder: Option<tempfile::TempDir>,
}

impl Database {
    pub fn shared() -> Self {
        Self {
            url: output(script("postgres").arg("start")).trim().to_owned(),
            folder: None,
        }
    }

    /// One that a test may restart.
    pub fn own() -> Self {
        let mut database = Self {
            url: String::new(),
            folder: Some(tempfile::tempdir().unwrap()),
        };
        database.url = database.control("start").trim().to_owned();
        database
    }

    pub fn control(&self, action: &str) -> String {
        output(script("postgres").arg(action).env(
            "GEOSLUICE_POSTGRES_DIR",
            self.folder.as_ref().unwrap().path(),
        ))
    }

    pub fn certificate(&self) -> String {
        self.folder
            .as_ref()
            .unwrap()
            .path()
            .join("server.crt")
            .display()
            .to_string()
    }

    /// Each row's values, joined by bars.
    pub fn rows(&self, sql: &str) -> Vec<String> {
        let answers = postgres::Client::connect(&self.url, postgres::NoTls)
            .unwrap()
            .simple_query(sql)
            .unwrap();
        let row = |answer| {
            let postgres::SimpleQueryMessage::Row(row) = answer else {
                return None;
            };
            Some(
                (0..row.len())
                    .map(|at| row.get(at).unwrap_or("null"))
                    .collect::<Vec<_>>()
                    .join("|"),
            )
        };
        answers.into_iter().filter_map(row).collect()
    }

    /// The rows of `SELECT list FROM table rest`, or none while the table does not exist.
    pub fn select(&self, list: &str, table: &str, rest: &str) -> Vec<String> {
        if self.rows(&format!("SELECT to_regclass('\"{table}\"')")) == ["null"] {
            return Vec::new();
        }
        self.rows(&format!("SELECT {list} FROM \"{table}\" {rest}"))
    }

    /// The shared server, with the extension.
    pub fn with_postgis() -> Self {
        let database = Self::shared();
        // Sinks in other tests take this lock to create the extension.
        database.rows("SELECT pg_advisory_xact_lock(hashtext('geosluice')); CREATE EXTENSION IF NOT EXISTS postgis");
        database
    }

    pub fn ids(&self, table: &str) -> Vec<i64> {
        let rows = self.select("id", table, "ORDER BY id");
        rows.iter().map(|id| id.parse().unwrap()).collect()
    }

    pub fn sink(&self, table: &str) -> String {
        format!(
            "[sink]\ntype = 'postgis'\nurl = '{}'\ntable = '{table}'\n",
            self.url
        )
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.folder.is_some() {
            self.control("stop");
        }
    }
}

pub const LAKE: &str = "[sink]\ntype = 'geoparquet'\npath = 'lake'\n";

/// A step that gives each [`record`](super::record) a time. A day has 2,880 ids, from 1970-01-01 on.
pub const TIME_BY_ID: &str = "[[steps]]
type = 'compute'
fields = [{ name = 'at', expression = 'timestamp_seconds(id * 30)', tag = 'time_start' }]
";

pub fn parquet_files(folder: &Path) -> Vec<std::path::PathBuf> {
    glob::glob(&format!("{}/**/*.parquet", folder.display()))
        .unwrap()
        .flatten()
        .collect()
}

pub fn parquet_ids(folder: &Path) -> Vec<i64> {
    let batches = parquet_files(folder).into_iter().flat_map(|path| {
        ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap())
            .unwrap()
            .build()
            .unwrap()
    });
    sorted(batches.flat_map(|batch| {
        batch.unwrap()["id"]
            .as_primitive::<Int64Type>()
            .values()
            .to_vec()
    }))
}
