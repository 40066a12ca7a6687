//! Matches the events' fields with the columns of a table that exists.
//!
//! The table is taken as it is. It may have further columns, and a column may have any type that can hold its field.

use arrow_schema::{Field, Schema};
use geosluice_parse::schema;

use super::catalog::{StoredColumn, StoredTable};
use super::connect::quoted;
use super::storage::Storage;

/// All that a writer needs to know of its table. Rows that were encoded for one layout do not suit another.
#[derive(Debug, Clone, PartialEq)]
pub struct Layout {
    /// One for each field.
    pub columns: Vec<TargetColumn>,
    pub takes_copy: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TargetColumn {
    pub name: String,
    pub storage: Storage,
    /// See [`StoredColumn::declared_type`].
    pub declared_type: String,
    /// See [`StoredColumn::plain_type`].
    pub plain_type: String,
    pub is_not_null: bool,
}

impl TargetColumn {
    pub fn sql_name(&self) -> String {
        quoted(&self.name)
    }
}

pub fn srid(field: &Field) -> Option<u32> {
    schema::reference(field)?.wkid()
}

/// For each field, its column, or `None` if the table lacks one. An error lists all that keeps the table from taking
/// the events.
pub fn match_columns(
    events: &Schema,
    stored: &StoredTable,
) -> Result<Vec<Option<TargetColumn>>, String> {
    let mut unfilled: Vec<_> = stored.columns.iter().collect();
    let mut columns = Vec::new();
    let mut conflicts = Vec::new();
    let mut missing_geometry = None;
    for field in events.fields() {
        let Some(index) = find_column(field, events, &unfilled) else {
            if srid(field).is_some() {
                missing_geometry = Some(field.name());
            }
            columns.push(None);
            continue;
        };
        match target_column(field, unfilled.remove(index)) {
            Ok(column) => columns.push(Some(column)),
            Err(why) => conflicts.push(why),
        }
    }
    for column in unfilled {
        if column.has_default {
            continue;
        }
        let name = &column.name;
        if let Some(field) = missing_geometry.filter(|_| column.is_spatial()) {
            conflicts.push(format!(
                "the table's geometry column is `{name}`, but the feed's geometry field is \
                 `{field}` (rename it in `select`, with `{field} AS {name}`)"
            ));
        } else if column.is_not_null && !stored.has_triggers {
            conflicts.push(format!(
                "`{name}` is NOT NULL and has no default, but the feed has no such field"
            ));
        }
    }
    if !conflicts.is_empty() {
        return Err(conflicts.join("; "));
    }
    Ok(columns)
}

/// PostgreSQL turns a name that was not quoted into lower case, so such a column suits the field too.
fn find_column(field: &Field, events: &Schema, columns: &[&StoredColumn]) -> Option<usize> {
    let find = |name: &str| columns.iter().position(|column| column.name == name);
    if let Some(index) = find(field.name()) {
        return Some(index);
    }
    let lower_case = field.name().to_ascii_lowercase();
    find(&lower_case).filter(|_| events.index_of(&lower_case).is_err())
}

fn target_column(field: &Field, column: &StoredColumn) -> Result<TargetColumn, String> {
    let name = &column.name;
    if column.is_generated {
        return Err(format!(
            "`{name}` is a generated column, but the feed has a field of that name (leave the \
             field out with `select`)"
        ));
    }
    let kind = schema::kind(field);
    let storage = Storage::of(column, &kind).filter(|_| takes_geometries(column, field));
    let Some(storage) = storage else {
        let wanted = match (srid(field), schema::point_axes(field)) {
            (Some(srid), Some(axes)) => format!("{axes}D points with SRID {srid}"),
            (Some(srid), None) => format!("geometry with SRID {srid}"),
            _ => kind.to_string(),
        };
        return Err(format!(
            "`{name}` is stored as {}, but the feed has {wanted}",
            column.declared_type
        ));
    };
    Ok(TargetColumn {
        name: name.clone(),
        storage,
        declared_type: column.declared_type.clone(),
        plain_type: column.plain_type.clone(),
        is_not_null: column.is_not_null,
    })
}

/// It is false if the column's type would refuse every geometry of the field.
fn takes_geometries(column: &StoredColumn, field: &Field) -> bool {
    if !column.is_spatial() {
        return true;
    }
    let mut column_srid = column.srid();
    if column.type_name == "geography" {
        column_srid = column_srid.or(Some(4326));
    }
    if column_srid.is_some() && column_srid != srid(field) {
        return false;
    }
    match (column.geometry_type(), schema::point_axes(field)) {
        (Some(geometry_type), Some(2)) => matches!(geometry_type, "Point" | "Geometry"),
        (Some(geometry_type), Some(_)) => matches!(geometry_type, "PointZ" | "GeometryZ"),
        _ => true,
    }
}

impl Layout {
    /// Fails unless the table has a column for every field.
    pub fn new(events: &Schema, stored: &StoredTable) -> Result<Self, String> {
        let mut columns = Vec::new();
        for (field, column) in events.fields().iter().zip(match_columns(events, stored)?) {
            columns.push(column.ok_or_else(|| format!("it has no column `{}`", field.name()))?);
        }
        let has_parsed = columns
            .iter()
            .any(|column| column.storage == Storage::Parsed);
        Ok(Self {
            columns,
            takes_copy: stored.takes_copy && !has_parsed,
        })
    }

    /// The columns of these fields, as SQL lists them.
    pub fn sql_list(&self, fields: impl IntoIterator<Item = usize>) -> String {
        let names = fields
            .into_iter()
            .map(|field| self.columns[field].sql_name());
        names.collect::<Vec<_>>().join(", ")
    }
}
