//! Finds the field that each member of a JSON object fills, without hashing its name each time.
//!
//! Records mostly have their members in the same order. So each name that has been seen remembers
//! which came after it, and that guess is checked with one comparison of bytes. Only a wrong guess
//! needs a look-up.

use std::collections::HashMap;

use super::scanner::{ScanResult, Scanner};
use crate::definition::Field;
use crate::definition::names::{FieldNames, Match};

/// The cache is emptied at this size, so that input with ever new names cannot fill the memory.
const REMEMBERED_BYTES_MAX: usize = 4 << 20;

/// The index of the entry that stands for the object itself, and is the parent of its own members.
pub(super) const ROOT: usize = 0;

pub(super) struct CachedMember {
    /// The bytes from the opening quote of the name to the colon, as the input has them.
    written: Vec<u8>,
    /// The unescaped name. With flattening, it is `outer_inner`.
    pub name: String,
    pub found: Option<Match>,
    /// The member whose value is the object that holds this one, or `ROOT`.
    parent: usize,
    /// The member that followed this one last time.
    next: usize,
}

pub(super) struct MemberCache {
    fields: FieldNames,
    members: Vec<CachedMember>,
    /// The index of each member, by its `parent` and `written`.
    index_of: HashMap<(usize, Vec<u8>), usize>,
    remembered_bytes: usize,
}

impl MemberCache {
    /// No member matches the field at the index `hidden`.
    pub fn new(fields: &[Field], hidden: Option<usize>) -> Self {
        let object = CachedMember {
            written: Vec::new(),
            name: String::new(),
            found: None,
            parent: usize::MAX,
            next: ROOT,
        };
        Self {
            fields: FieldNames::new(fields, hidden),
            members: vec![object],
            index_of: HashMap::new(),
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
            self.members.truncate(1);
            self.index_of.clear();
            self.members[ROOT].next = ROOT;
            self.remembered_bytes = 0;
        }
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
        let guess = self.members[previous].next;
        let member = &self.members[guess];
        if member.parent == parent && scanner.text[scanner.position..].starts_with(&member.written)
        {
            scanner.position += member.written.len();
            return Ok(guess);
        }
        self.members[previous].next = self.look_up(scanner, parent)?;
        Ok(self.members[previous].next)
    }

    #[inline(never)]
    fn look_up(&mut self, scanner: &mut Scanner, parent: usize) -> ScanResult<usize> {
        let mut name_scanner = *scanner;
        scanner.string()?;
        scanner.expect(b':')?;
        let key = (
            parent,
            scanner.text[name_scanner.position..scanner.position].to_vec(),
        );
        if let Some(&known) = self.index_of.get(&key) {
            return Ok(known);
        }
        // The outer name is cut, because each inner member gets a copy of it. No field has so long
        // a name.
        let outer = &self.members[parent].name;
        let name = if parent == ROOT {
            name_scanner.name()?
        } else {
            format!("{outer:.1000}_{}", name_scanner.name()?)
        };
        // An estimate: three copies of the name, and the entries in `members` and `index_of`.
        self.remembered_bytes += 3 * name.len() + 200;
        self.members.push(CachedMember {
            written: key.1.clone(),
            found: self.fields.find(&name),
            name,
            parent,
            next: ROOT,
        });
        self.index_of.insert(key, self.members.len() - 1);
        Ok(self.members.len() - 1)
    }

    /// Whether one object has had more different names than any definition could hold.
    pub fn is_overfull(&self) -> bool {
        self.remembered_bytes > 16 * REMEMBERED_BYTES_MAX
    }
}
