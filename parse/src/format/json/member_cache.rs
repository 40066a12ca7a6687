//! Finds the field that each member of a JSON object fills, without hashing its name each time.
//!
//! Records mostly have their members in the same order. So each name that has been seen remembers
//! two that came after it, and such a guess is checked with one comparison of bytes. Only if both
//! are wrong is the name looked up.

use std::collections::HashMap;

use super::plain::{Literal, Pair};
use super::scanner::{ScanResult, Scanner};
use crate::definition::Field;
use crate::definition::names::{FieldNames, Match};

/// The cache is emptied at this size, so that input with ever new names cannot fill the memory.
const REMEMBERED_BYTES_MAX: usize = 4 << 20;

const SLOTS: usize = 512;

/// The index of the entry that stands for the object itself, and is the parent of its own members.
pub(super) const ROOT: usize = 0;

pub(super) struct CachedMember {
    pub index: usize,
    /// The bytes from the opening quote of the name to the colon, as the input has them.
    pub written: Vec<u8>,
    /// The same bytes, to compare a block at a time.
    literal: Literal,
    /// The unescaped name. With flattening, it is `outer_inner`.
    pub name: String,
    pub found: Option<Match>,
    /// The member whose value is the object that holds this one, or `ROOT`.
    parent: usize,
    /// The members that have followed this one, the newer first.
    next: [usize; 2],
}

pub(super) struct MemberCache {
    fields: FieldNames,
    members: Vec<CachedMember>,
    /// The index of each member, by its `parent` and `written`.
    index_of: HashMap<(usize, Vec<u8>), usize>,
    /// The member that was last looked up in each slot. It spares most uses of `index_of`, whose
    /// hash is slow because it must withstand names that are chosen to collide.
    recent: [u32; SLOTS],
    remembered_bytes: usize,
}

/// A quick hash, of the bytes at both ends of a name.
fn slot_of(parent: usize, written: &[u8]) -> usize {
    let mut hash = (parent + written.len()) as u64;
    let mut mix = |word: u64| hash = (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    match (written.first_chunk(), written.last_chunk()) {
        (Some(first), Some(last)) => {
            mix(u64::from_le_bytes(*first));
            mix(u64::from_le_bytes(*last));
        }
        _ => written.iter().for_each(|&byte| mix(byte.into())),
    }
    (hash >> (u64::BITS - SLOTS.ilog2())) as usize
}

impl MemberCache {
    /// No member matches the field at the index `hidden`.
    pub fn new(fields: &[Field], hidden: Option<usize>) -> Self {
        let object = CachedMember {
            index: ROOT,
            written: Vec::new(),
            literal: Literal::new(&[]),
            name: String::new(),
            found: None,
            parent: usize::MAX,
            next: [ROOT; 2],
        };
        Self {
            fields: FieldNames::new(fields, hidden),
            members: vec![object],
            index_of: HashMap::new(),
            recent: [ROOT as u32; SLOTS],
            remembered_bytes: 0,
        }
    }

    /// The field with exactly this name or alias.
    pub fn field(&self, name: &str) -> Option<Match> {
        self.fields.find_exact(name)
    }

    pub fn get(&self, member: usize) -> &CachedMember {
        &self.members[member]
    }

    /// Empties the cache if it is large. That invalidates all indexes, so it must be called between
    /// objects.
    #[inline]
    pub fn forget_if_many(&mut self) {
        if self.remembered_bytes > REMEMBERED_BYTES_MAX {
            self.forget();
        }
    }

    #[cold]
    fn forget(&mut self) {
        self.members.truncate(1);
        self.index_of.clear();
        self.recent.fill(ROOT as u32);
        self.members[ROOT].next = [ROOT; 2];
        self.remembered_bytes = 0;
    }

    /// Reads the name and colon of the member that follows `previous` within `parent`, and returns
    /// its index.
    #[inline]
    pub fn next(
        &mut self,
        scanner: &mut Scanner,
        parent: usize,
        previous: usize,
    ) -> ScanResult<usize> {
        scanner.peek()?;
        let guesses = self.members[previous].next;
        for guess in guesses {
            let member = &self.members[guess];
            if member.parent == parent
                && scanner.text[scanner.position..].starts_with(&member.written)
            {
                scanner.position += member.written.len();
                return Ok(guess);
            }
        }
        let found = self.look_up(scanner, parent)?;
        self.members[previous].next = [found, guesses[0]];
        Ok(found)
    }

    /// The member within `parent` that `text` starts with, if it is known to follow `previous`.
    #[inline(always)]
    pub fn expected(
        &self,
        text: &Pair,
        parent: usize,
        previous: &CachedMember,
    ) -> Option<&CachedMember> {
        for guess in &previous.next {
            let member = &self.members[*guess];
            if member.literal.starts(text) && member.parent == parent {
                return Some(member);
            }
        }
        None
    }

    #[inline(never)]
    fn look_up(&mut self, scanner: &mut Scanner, parent: usize) -> ScanResult<usize> {
        let name_scanner = *scanner;
        scanner.string()?;
        scanner.expect(b':')?;
        let written = &scanner.text[name_scanner.position..scanner.position];
        let slot = slot_of(parent, written);
        let member = &self.members[self.recent[slot] as usize];
        if member.parent == parent && member.written == written {
            return Ok(member.index);
        }
        let key = (parent, written.to_vec());
        let index = match self.index_of.get(&key) {
            Some(&known) => known,
            None => self.add(key, name_scanner)?,
        };
        self.recent[slot] = index as u32;
        Ok(index)
    }

    /// Adds the member whose name is at the scanner, and returns its index.
    fn add(&mut self, key: (usize, Vec<u8>), mut scanner: Scanner) -> ScanResult<usize> {
        let (parent, written) = &key;
        // The outer name is cut, because each inner member gets a copy of it. No field has so long
        // a name.
        let outer = &self.members[*parent].name;
        let name = if *parent == ROOT {
            scanner.name()?
        } else {
            format!("{outer:.1000}_{}", scanner.name()?)
        };
        // An estimate. The written form is held twice, and spaces or escapes can make it far longer than the name.
        self.remembered_bytes += 2 * written.len() + name.len() + 200;
        let index = self.members.len();
        self.members.push(CachedMember {
            index,
            written: written.clone(),
            literal: Literal::new(written),
            found: self.fields.find(&name),
            name,
            parent: *parent,
            next: [ROOT; 2],
        });
        self.index_of.insert(key, index);
        Ok(index)
    }

    /// Whether one object has had more different names than any definition could hold.
    pub fn is_overfull(&self) -> bool {
        self.remembered_bytes > 16 * REMEMBERED_BYTES_MAX
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spaces_before_a_colon_count_towards_the_limit() {
        let mut cache = MemberCache::new(&[], None);
        for spaces in 100_000..100_100 {
            let text = format!("\"a\"{}:", " ".repeat(spaces));
            let mut scanner = Scanner {
                text: text.as_bytes(),
                padded: &[],
                position: 0,
                depth_left: 1,
            };
            assert!(cache.next(&mut scanner, ROOT, ROOT).is_ok());
            cache.forget_if_many();
            let held: usize = cache
                .members
                .iter()
                .map(|member| member.written.len())
                .sum();
            assert!(held <= REMEMBERED_BYTES_MAX);
        }
    }
}
