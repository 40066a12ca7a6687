//! Finds out from the footers of a lake's files whether a column of longs can be read as doubles.

use std::io::{self, ErrorKind};

use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader,
};
use parquet::file::statistics::Statistics;

use super::log::CommitLog;
use super::store::{Listed, Store};

/// A double has every whole number up to this.
const EXACT_MAX: u64 = 1 << 53;

/// Says which file holds a value, in one of these columns, that a double may not have.
pub fn find_inexact(log: &CommitLog, columns: &[String]) -> io::Result<Option<String>> {
    if columns.is_empty() {
        return Ok(None);
    }
    for file in log
        .store
        .list("")?
        .iter()
        .filter(|file| log.is_data_file(file))
    {
        let footer = read_footer(&*log.store, file)?;
        for chunk in footer.row_groups().iter().flat_map(|group| group.columns()) {
            if let [name] = chunk.column_path().parts()
                && columns.contains(name)
                && let Some(value) = inexact_value(chunk)
            {
                return Ok(Some(format!(
                    "`{name}` cannot be widened to double, since {} holds {value} there, which is beyond 2^53",
                    file.name
                )));
            }
        }
    }
    Ok(None)
}

fn inexact_value(chunk: &ColumnChunkMetaData) -> Option<i64> {
    let Statistics::Int64(statistics) = chunk.statistics()? else {
        return None;
    };
    let mut ends = statistics.min_opt().into_iter().chain(statistics.max_opt());
    ends.find(|value| value.unsigned_abs() > EXACT_MAX).copied()
}

fn read_footer(store: &dyn Store, file: &Listed) -> io::Result<ParquetMetaData> {
    let unreadable = || {
        io::Error::new(
            ErrorKind::InvalidData,
            format!("{} is not Parquet", file.name),
        )
    };
    let end = file
        .len
        .checked_sub(FOOTER_SIZE as u64)
        .ok_or_else(unreadable)?;
    let tail = store.read_range(&file.name, end..file.len)?;
    let tail = FooterTail::try_from(&tail[..]).map_err(|_| unreadable())?;
    let start = end
        .checked_sub(tail.metadata_length() as u64)
        .ok_or_else(unreadable)?;
    ParquetMetaDataReader::decode_metadata(&store.read_range(&file.name, start..end)?)
        .map_err(|_| unreadable())
}
