//! A table that is ready to be looked into: a column of keys goes in, and the table's columns for them come out.

use arrow_array::{Array, ArrayRef, new_empty_array};
use arrow_schema::FieldRef;

use super::gather::{self, Gatherer};
use super::index::{GROUP_KEYS, Index, IndexError};
use super::layout::CellKind;
use super::records::NOWHERE;
use crate::steps::expression::{Budget, TooLarge};

pub struct KeyedTable {
    index: Index,
    fields: Vec<FieldRef>,
    /// The nested columns, whose values the records lack, and an empty one for each other.
    columns: Vec<ArrayRef>,
}

impl KeyedTable {
    pub fn new(
        keys: &dyn Array,
        fields: Vec<FieldRef>,
        mut columns: Vec<ArrayRef>,
    ) -> Result<Self, IndexError> {
        let index = Index::new(keys, &columns)?;
        for (column, cell) in columns.iter_mut().zip(&index.records().layout().cells) {
            if !matches!(cell.kind, CellKind::Nested) {
                *column = new_empty_array(column.data_type());
            }
        }
        Ok(Self {
            index,
            fields,
            columns,
        })
    }

    /// The columns that it gives.
    pub fn fields(&self) -> &[FieldRef] {
        &self.fields
    }

    /// A key that the table lacks gets nulls. The values for a single key are never too large.
    pub fn look_up(&self, keys: &dyn Array) -> Result<Vec<ArrayRef>, TooLarge> {
        let records = self.index.records();
        let mut budget = Budget::for_rows(keys.len());
        budget.spend(keys.len() * records.layout().len)?;
        let mut gatherers = Vec::new();
        for (&cell, column) in records.layout().cells.iter().zip(&self.columns) {
            gatherers.push(Gatherer::new(records, cell, column, keys.len()));
        }
        let mut places = vec![NOWHERE; keys.len()];
        for (number, group) in places.chunks_mut(GROUP_KEYS).enumerate() {
            self.index.find(keys, number * GROUP_KEYS, group);
            for gatherer in &mut gatherers {
                gatherer.extend(group, &mut budget)?;
            }
        }
        let found = gather::found(&places);
        let finish = |gatherer: Gatherer| gatherer.finish(found.as_ref());
        Ok(gatherers.into_iter().map(finish).collect())
    }

    pub fn row_count(&self) -> usize {
        self.index.key_count()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::collections::hash_map::Entry;
    use std::sync::Arc;

    use arrow_array::types::Int64Type;
    use arrow_array::{BooleanArray, Int16Array, Int64Array, ListArray, StringArray, UInt32Array};
    use fastrand::Rng;

    use super::*;

    /// A null, or text that is mostly of up to `len_max` bytes, with spaces and zero bytes among them.
    fn text(random: &mut Rng, len_max: usize) -> Option<String> {
        let len = match random.usize(..40) {
            0 => return None,
            1 => random.usize(..=20 * len_max),
            _ => random.usize(..=len_max),
        };
        Some(
            (0..len)
                .map(|_| ['a', 'é', ' ', '\0'][random.usize(..4)])
                .collect(),
        )
    }

    fn columns(random: &mut Rng, rows: usize) -> Vec<ArrayRef> {
        let len_max = random.usize(..50);
        let texts: StringArray = (0..rows).map(|_| text(random, len_max)).collect();
        let longs = Int64Array::from_iter_values((0..rows).map(|_| random.i64(..)));
        let shorts: Int16Array = (0..rows).map(|_| random.i16(..).checked_mul(2)).collect();
        let flags: BooleanArray = shorts.iter().map(|short| Some(short? > 0)).collect();
        let list = |row| (row % 5 > 0).then(|| vec![Some(row as i64); row % 3]);
        let lists = ListArray::from_iter_primitive::<Int64Type, _, _>((0..rows).map(list));
        vec![
            Arc::new(texts),
            Arc::new(longs),
            Arc::new(shorts),
            Arc::new(flags),
            Arc::new(lists),
        ]
    }

    /// `expected` has the table's row for each probe.
    fn check(random: &mut Rng, keys: &dyn Array, probes: &dyn Array, expected: &UInt32Array) {
        let columns = columns(random, keys.len());
        let table = KeyedTable::new(keys, Vec::new(), columns.clone())
            .ok()
            .unwrap();
        let found = table.look_up(probes).ok().unwrap();
        for (column, found) in columns.iter().zip(&found) {
            let wanted = arrow_select::take::take(column, expected, None).unwrap();
            assert_eq!(
                found,
                &wanted,
                "the generator stands at {}",
                random.get_seed()
            );
        }
    }

    #[test]
    fn text_keys_find_what_a_map_of_them_finds() {
        for seed in 0..200 {
            let random = &mut Rng::with_seed(seed);
            let len_max = random.usize(..24);
            let mut rows = HashMap::new();
            let mut keys = Vec::new();
            for _ in 0..random.usize(..=seed as usize * 5) {
                let key = text(random, len_max);
                let bare = key.as_deref().unwrap_or_default().trim_ascii().to_owned();
                if bare.is_empty() {
                    keys.push(key);
                } else if let Entry::Vacant(entry) = rows.entry(bare) {
                    entry.insert(keys.len() as u32);
                    keys.push(key);
                }
            }
            let mut probes = keys.clone();
            probes.extend((0..300).map(|_| text(random, len_max)));
            random.shuffle(&mut probes);
            let probes = StringArray::from(probes).slice(7, keys.len() + 290);
            let row_of = |probe: Option<&str>| rows.get(probe?.trim_ascii()).copied();
            let expected = probes.iter().map(row_of).collect();
            check(random, &StringArray::from(keys), &probes, &expected);
        }
    }

    #[test]
    fn whole_numbers_find_only_themselves() {
        let random = &mut Rng::with_seed(1);
        for range in [0..0, 0..1, 1..2, 1..200, -300..300, 0..20_000] {
            let keys = Int64Array::from_iter_values(range.clone());
            let near = (range.start - 600..range.end + 600).map(Some);
            let probes: Int64Array = near.chain([None, Some(1 << 32), Some(i64::MIN)]).collect();
            let row_of = |probe: Option<i64>| {
                let key = probe.filter(|key| range.contains(key))?;
                Some((key - range.start) as u32)
            };
            let expected = probes.iter().map(row_of).collect();
            check(random, &keys, &probes, &expected);
        }
    }

    #[test]
    fn large_values_are_too_much_for_many_keys_but_not_for_one() {
        let bytes_max = Budget::for_rows(2).bytes_left();
        let text = StringArray::from(vec!["x".repeat(bytes_max + 1)]);
        let items = vec![Some(1); bytes_max / 8 + 1];
        let list = ListArray::from_iter_primitive::<Int64Type, _, _>([Some(items)]);
        for column in [Arc::new(text) as ArrayRef, Arc::new(list)] {
            let key = Int64Array::from(vec![1]);
            let table = KeyedTable::new(&key, Vec::new(), vec![column])
                .ok()
                .unwrap();
            assert!(table.look_up(&key).is_ok());
            assert!(table.look_up(&Int64Array::from(vec![2, 1])).is_err());
            assert!(table.look_up(&Int64Array::from(vec![2, 3])).is_ok());
        }
    }
}
