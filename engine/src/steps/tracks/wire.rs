//! The numbers and byte strings that snapshots are made of. Numbers are little-endian, and lengths are LEB128.

pub struct Writer<'a>(pub &'a mut Vec<u8>);

/// Each method gives `None` if the bytes end too soon.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl Writer<'_> {
    #[inline]
    pub fn flag(&mut self, flag: bool) {
        self.0.push(flag.into());
    }

    #[inline]
    pub fn integer(&mut self, value: i64) {
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    pub fn float(&mut self, value: f64) {
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    pub fn count(&mut self, mut count: usize) {
        while count >= 0x80 {
            self.0.push(count as u8 | 0x80);
            count >>= 7;
        }
        self.0.push(count as u8);
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.cell(Some(bytes));
    }

    /// A null has the length 0, and any other value its length plus one.
    #[inline]
    pub fn cell(&mut self, cell: Option<&[u8]>) {
        self.count(cell.map_or(0, |bytes| bytes.len() + 1));
        self.0.extend_from_slice(cell.unwrap_or_default());
    }
}

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn take<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        let (taken, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*taken)
    }

    pub fn flag(&mut self) -> Option<bool> {
        Some(self.take()? != [0])
    }

    pub fn integer(&mut self) -> Option<i64> {
        self.take().map(i64::from_le_bytes)
    }

    pub fn float(&mut self) -> Option<f64> {
        self.take().map(f64::from_le_bytes)
    }

    pub fn count(&mut self) -> Option<usize> {
        let mut count = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let [byte] = self.take()?;
            count |= usize::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(count);
            }
        }
        None
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        self.cell()?
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub fn cell(&mut self) -> Option<Option<&'a [u8]>> {
        let Some(len) = self.count()?.checked_sub(1) else {
            return Some(None);
        };
        self.0.split_off(..len).map(Some)
    }
}
