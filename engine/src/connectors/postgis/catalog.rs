//! Reads what PostgreSQL's catalog says of a table and its columns.

use postgres::Client;

use crate::error::Result;

/// A table whose comment holds this may have its columns widened. Any other is its owner's to alter.
pub const WIDENING_MARK: &str = "geosluice may widen its columns";

pub struct StoredTable {
    pub columns: Vec<StoredColumn>,
    /// `COPY` cannot write to a view or under row security, and it passes rules by.
    pub takes_copy: bool,
    /// A trigger that runs before an insert may fill the columns that the feed does not.
    pub has_triggers: bool,
    pub may_be_widened: bool,
}

/// For a column of a domain, the type is the one that the domain is based on.
pub struct StoredColumn {
    pub name: String,
    /// The type's name in the catalog, such as `varchar`.
    pub type_name: String,
    /// The type as SQL states it, such as `character varying(20)`.
    pub declared_type: String,
    /// The same with no modifier. A cast to `varchar(20)` would cut a longer text silently.
    pub plain_type: String,
    /// What stands in the type's brackets, as a number. It is -1 for none.
    pub modifier: i32,
    pub is_enum: bool,
    pub is_not_null: bool,
    pub has_default: bool,
    pub is_generated: bool,
}

/// In `tgtype`, 1 is for each row, 4 for an insert, and 2 and 64 for before it and instead of it.
const TABLE_QUERY: &str = "
    SELECT relkind <> 'v' AND NOT relhasrules AND NOT row_security_active(oid) AS takes_copy,
           EXISTS (SELECT FROM pg_trigger WHERE tgrelid = pg_class.oid AND tgenabled <> 'D'
                   AND tgtype & 5 = 5 AND tgtype & 66 <> 0) AS has_triggers,
           coalesce(obj_description(oid, 'pg_class'), '') AS comment
    FROM pg_class WHERE oid = to_regclass($1)";

const COLUMNS_QUERY: &str = "
    WITH RECURSIVE columns AS (
        SELECT attnum, attname, attnotnull, attgenerated, atthasdef OR attidentity <> '' AS has_default,
               atttypid AS type_oid, atttypmod AS modifier
        FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
      UNION ALL
        SELECT attnum, attname, attnotnull OR typnotnull, attgenerated, has_default OR typdefault IS NOT NULL,
               typbasetype, typtypmod
        FROM columns JOIN pg_type ON oid = type_oid WHERE typtype = 'd'
    )
    SELECT attname::text, typname::text, format_type(oid, modifier) AS declared_type, format_type(oid, -1) AS plain_type,
           modifier, typtype = 'e' AS is_enum, attnotnull, has_default, attgenerated <> '' AS is_generated
    FROM columns JOIN pg_type ON oid = type_oid WHERE typtype <> 'd' ORDER BY attnum";

impl StoredTable {
    /// `None` if there is no such table.
    pub fn read(client: &mut Client, sql_name: &str) -> Result<Option<Self>> {
        let Some(table) = client.query_opt(TABLE_QUERY, &[&sql_name])? else {
            return Ok(None);
        };
        let mut columns = Vec::new();
        for row in client.query(COLUMNS_QUERY, &[&sql_name])? {
            columns.push(StoredColumn {
                name: row.get("attname"),
                type_name: row.get("typname"),
                declared_type: row.get("declared_type"),
                plain_type: row.get("plain_type"),
                modifier: row.get("modifier"),
                is_enum: row.get("is_enum"),
                is_not_null: row.get("attnotnull"),
                has_default: row.get("has_default"),
                is_generated: row.get("is_generated"),
            });
        }
        Ok(Some(Self {
            columns,
            takes_copy: table.get("takes_copy"),
            has_triggers: table.get("has_triggers"),
            may_be_widened: table.get::<_, &str>("comment").contains(WIDENING_MARK),
        }))
    }
}

impl StoredColumn {
    pub fn is_spatial(&self) -> bool {
        matches!(self.type_name.as_str(), "geometry" | "geography")
    }

    /// The `PointZ` of `geometry(PointZ,4326)`.
    pub fn geometry_type(&self) -> Option<&str> {
        self.spatial_modifiers().next()
    }

    /// The `4326` of `geometry(PointZ,4326)`.
    pub fn srid(&self) -> Option<u32> {
        self.spatial_modifiers().nth(1)?.parse().ok()
    }

    fn spatial_modifiers(&self) -> impl Iterator<Item = &str> {
        let in_brackets = self.declared_type.strip_prefix(&self.plain_type);
        let words = in_brackets.unwrap_or_default().split(['(', ',', ')']);
        words.filter(|word| !word.is_empty())
    }

    /// The `n` of `varchar(n)` or `char(n)`, whose modifier is 4 more.
    pub fn chars_max(&self) -> Option<usize> {
        usize::try_from(self.modifier - 4).ok()
    }
}

/// The precision and the scale of a `numeric` with this modifier, which is 4 more than both in 16 bits each.
pub fn numeric_limits(modifier: i32) -> Option<(i32, i32)> {
    if modifier < 4 {
        return None;
    }
    let precision = (modifier - 4) >> 16;
    // The scale is a signed number of 11 bits.
    let scale = (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400;
    Some((precision, scale))
}

pub fn exists(client: &mut Client, sql_name: &str) -> Result<bool> {
    let row = client.query_one("SELECT to_regclass($1) IS NOT NULL", &[&sql_name])?;
    Ok(row.get(0))
}
