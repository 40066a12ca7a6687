//! A track's id, as the bytes of its cell.

const INLINE_BYTES: usize = 14;

/// It takes 16 bytes, and most ids need no allocation.
#[derive(Clone)]
pub enum Key {
    Inline {
        len: u8,
        bytes: [u8; INLINE_BYTES],
    },
    /// The outer box makes the pointer thin.
    Long(Box<Box<[u8]>>),
}

impl Key {
    pub fn new(id: &[u8]) -> Self {
        if id.len() > INLINE_BYTES {
            return Self::Long(Box::new(id.into()));
        }
        let mut bytes = [0; INLINE_BYTES];
        bytes[..id.len()].copy_from_slice(id);
        Self::Inline {
            len: id.len() as u8,
            bytes,
        }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Inline { len, bytes } => &bytes[..usize::from(*len)],
            Self::Long(bytes) => bytes,
        }
    }

    /// Whether it is `id`. Ids are short, so two overlapping words compare them sooner than a call to `memcmp`.
    #[inline]
    pub fn is(&self, id: &[u8]) -> bool {
        let own = self.as_bytes();
        match own.len() {
            len if len != id.len() => false,
            4..8 => {
                own.first_chunk::<4>() == id.first_chunk()
                    && own.last_chunk::<4>() == id.last_chunk()
            }
            8..=16 => {
                own.first_chunk::<8>() == id.first_chunk()
                    && own.last_chunk::<8>() == id.last_chunk()
            }
            _ => own == id,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_any_length_differ_by_any_byte() {
        for len in 1..40 {
            let id = vec![7; len];
            let key = Key::new(&id);
            assert!(key.is(&id) && !key.is(&id[1..]));
            for index in 0..len {
                let mut other = id.clone();
                other[index] = 8;
                assert!(!key.is(&other), "byte {index} of {len}");
            }
        }
    }
}
