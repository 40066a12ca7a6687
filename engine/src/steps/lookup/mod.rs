//! The `lookup` step, which adds to each event the columns of a table's row that has the event's key.
//!
//! | Module | Job |
//! |---|---|
//! | `columns` | Which columns are added, and under which names |
//! | `keys` | Makes a number of a key of any type |
//! | `slots` | A perfect hash of those numbers |
//! | `layout`, `records` | Each row as one run of bytes, in its slot |
//! | `index`, `gather` | From a group of keys to their records, and from those to Arrow columns |
//! | `keyed` | Both for a whole batch |
//! | `version`, `logged` | One version of the table, and which one holds for records that are read again |
//! | `settings` | The step's keys, and the loading of its table |
//! | `step` | One lane's copy of the step |

mod columns;
mod gather;
mod index;
mod keyed;
mod keys;
mod layout;
mod logged;
mod records;
mod settings;
mod slots;
mod step;
mod version;

pub use self::settings::LookupSettings;
