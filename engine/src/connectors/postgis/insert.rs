//! Writes the `INSERT` statements for rows that come as one array for each field.
//!
//! Unlike `COPY`, these can resolve conflicts and cast values. Unlike a temporary table, arrays leave nothing in the
//! session, which a pooler may give to another client.
//!
//! Within a statement, field 0 is `c0`, and `place` is a row's place in the order in which the rows were read.

use super::conflict::{ConflictAction, Latest};
use super::layout::Layout;
use super::table::TargetTable;

pub struct Inserts<'a> {
    table: &'a TargetTable,
    layout: &'a Layout,
    /// A FROM item with all the rows.
    incoming: String,
}

pub fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl<'a> Inserts<'a> {
    /// `array` gives the SQL for the array of a field.
    pub fn new(
        table: &'a TargetTable,
        layout: &'a Layout,
        array: impl Fn(usize) -> String,
    ) -> Self {
        let fields = 0..layout.columns.len();
        let arrays = join(fields.clone().map(array));
        let names = join(fields.map(|field| format!("c{field}")));
        Self {
            table,
            layout,
            incoming: format!("unnest({arrays}) WITH ORDINALITY AS incoming({names}, place)"),
        }
    }

    /// The statements that store the rows, in order. `are_all_located` says that no row lacks its geometry.
    ///
    /// Rows are sorted by their key, so that two writers take their locks in the same order.
    pub fn statements(&self, are_all_located: bool) -> Vec<String> {
        let incoming = &self.incoming;
        let statement = match &self.table.conflicts.action {
            ConflictAction::Reject => self.insert(incoming),
            ConflictAction::Update if self.other_fields().next().is_some() => {
                let last_of_each = self.one_for_each_key("true", "place DESC");
                let assignments = self.other_fields().map(|field| self.assignment(field));
                self.upsert(&last_of_each, &format!("UPDATE SET {}", join(assignments)))
            }
            ConflictAction::Ignore | ConflictAction::Update => {
                self.upsert(&self.one_for_each_key("true", "place"), "NOTHING")
            }
            ConflictAction::KeepLatest(latest) => return self.keep_latest(latest, are_all_located),
        };
        vec![statement]
    }

    /// First each track gets its newest row that has a position. Then a still newer one sets all but the position.
    fn keep_latest(&self, latest: &Latest, are_all_located: bool) -> Vec<String> {
        // Of two rows with the same time, the one that was read later wins.
        let newest_first = format!("c{} DESC, place DESC", latest.time);
        let time = self.layout.columns[latest.time].sql_name();
        // A stored time far in the future, as another writer may have left it, must not freeze its track.
        let is_newer = format!(
            "(stored.{time} IS NULL OR stored.{time} <= excluded.{time} OR stored.{time} > now() + interval '2 days')"
        );
        let is_position = |field: &usize| self.table.conflicts.is_position(*field);
        let all_but_position = self.other_fields().filter(|field| !is_position(field));
        let assignments = join(all_but_position.map(|field| self.assignment(field)));
        let keep_position = format!("UPDATE SET {assignments} WHERE {is_newer}");
        let newest = self.one_for_each_key("true", &newest_first);
        let Some(&geometry) = latest.position.first() else {
            return vec![self.upsert(&newest, &keep_position)];
        };

        // An older row still gives its position to a track that has none.
        let assignments = self.other_fields().map(|field| {
            if is_position(&field) {
                return self.assignment(field);
            }
            let name = self.layout.columns[field].sql_name();
            format!("{name} = CASE WHEN {is_newer} THEN excluded.{name} ELSE stored.{name} END")
        });
        let set_position = format!(
            "UPDATE SET {} WHERE {is_newer} OR stored.{} IS NULL",
            join(assignments),
            self.layout.columns[geometry].sql_name()
        );
        let newest_located =
            self.one_for_each_key(&format!("c{geometry} IS NOT NULL"), &newest_first);
        let mut statements = vec![self.upsert(&newest_located, &set_position)];
        if !are_all_located {
            let unlocated = format!("{newest} WHERE c{geometry} IS NULL");
            statements.push(self.upsert(&unlocated, &keep_position));
        }
        statements
    }

    fn other_fields(&self) -> impl Iterator<Item = usize> {
        let fields = 0..self.layout.columns.len();
        fields.filter(|field| !self.table.conflicts.key.contains(field))
    }

    fn assignment(&self, field: usize) -> String {
        let name = self.layout.columns[field].sql_name();
        format!("{name} = excluded.{name}")
    }

    /// A FROM item with the first row of each key in this `order`, of those that meet the `condition`.
    fn one_for_each_key(&self, condition: &str, order: &str) -> String {
        let key = join(
            self.table
                .conflicts
                .key
                .iter()
                .map(|field| format!("c{field}")),
        );
        format!(
            "(SELECT DISTINCT ON ({key}) * FROM {} WHERE {condition} ORDER BY {key}, {order}) AS incoming",
            self.incoming
        )
    }

    fn upsert(&self, from: &str, action: &str) -> String {
        let key = self
            .layout
            .sql_list(self.table.conflicts.key.iter().copied());
        format!("{} ON CONFLICT ({key}) DO {action}", self.insert(from))
    }

    fn value(&self, field: usize) -> String {
        let column = &self.layout.columns[field];
        if column.storage.needs_cast() {
            return format!("incoming.c{field}::{}", column.plain_type);
        }
        format!("incoming.c{field}")
    }

    /// PostgreSQL checks NOT NULL before it looks for a conflict. So a missing position is filled from the stored row.
    fn inserted_value(&self, field: usize) -> String {
        let conflicts = &self.table.conflicts;
        let column = &self.layout.columns[field];
        if !column.is_not_null || !conflicts.is_position(field) {
            return self.value(field);
        }
        let track_id = conflicts.key[0];
        format!(
            "coalesce({}, (SELECT known.{} FROM {} AS known WHERE known.{} = {}))",
            self.value(field),
            column.sql_name(),
            self.table.sql_name(),
            self.layout.columns[track_id].sql_name(),
            self.value(track_id)
        )
    }

    fn insert(&self, from: &str) -> String {
        let columns = &self.layout.columns;
        let values = (0..columns.len()).map(|field| self.inserted_value(field));
        // As with COPY, a field's value goes into an identity column too.
        format!(
            "INSERT INTO {} AS stored ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {from}",
            self.table.sql_name(),
            self.layout.sql_list(0..columns.len()),
            join(values)
        )
    }
}
