//! The table as the catalog describes it, and the statements that write to it.
//!
//! Every name in a statement is one that the server has quoted. Values travel apart from it.

use super::Settings;
use super::connection::{Connection, Trouble};

const TABLE: &str = "
    SELECT format('%I.%I', nspname, relname), relkind <> 'v' AND NOT relrowsecurity
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = to_regclass($1)";

const COLUMNS: &str = "
    SELECT attname::text, quote_ident(attname), format_type(atttypid, atttypmod),
        coalesce(element.typname, base.typname)::text, element.oid IS NOT NULL,
        atthasdef OR attidentity <> '' OR own.typdefault IS NOT NULL, attgenerated <> ''
    FROM pg_attribute
    JOIN pg_type own ON own.oid = atttypid
    JOIN pg_type base ON base.oid = CASE own.typtype WHEN 'd' THEN own.typbasetype ELSE own.oid END
    LEFT JOIN pg_type element ON element.oid = base.typelem AND base.typcategory = 'A'
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum";

pub(super) struct Table {
    /// Qualified and quoted.
    pub(super) name: String,
    pub(super) columns: Vec<Column>,
    pub(super) by_name: foldhash::HashMap<String, usize>,
    /// Empty for appends.
    pub(super) key: Vec<usize>,
    /// The column that takes the whole value, if one does.
    pub(super) whole: Option<usize>,
    /// Whether rows go in by `COPY`, or else as the JSON parameter of a statement.
    pub(super) is_copied: bool,
}

pub(super) struct Column {
    pub(super) name: String,
    quoted: String,
    sql_type: String,
    /// For an array, that of its elements.
    pub(super) kind: Kind,
    pub(super) is_array: bool,
    pub(super) has_default: bool,
    pub(super) is_generated: bool,
}

/// The types that kajaq has to tell apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Json,
    Bytes,
    Integer,
    Text,
    Uuid,
    Other,
}

impl Table {
    pub(super) async fn describe(
        connection: &Connection,
        settings: &Settings,
    ) -> Result<Self, Trouble> {
        let Some(table) = connection.client.query_opt(TABLE, &[&settings.table]).await? else {
            return Err(Trouble::Fatal(format!(
                "the table {} does not exist\n  hint: create it; as in SQL, a name with capitals \
                 needs double quotes",
                settings.table
            )));
        };
        let (name, can_copy): (String, bool) = (table.try_get(0)?, table.try_get(1)?);
        let mut columns = Vec::new();
        for row in connection.client.query(COLUMNS, &[&name]).await? {
            columns.push(Column {
                name: row.try_get(0)?,
                quoted: row.try_get(1)?,
                sql_type: row.try_get(2)?,
                kind: match row.try_get(3)? {
                    "json" | "jsonb" => Kind::Json,
                    "bytea" => Kind::Bytes,
                    "int2" | "int4" | "int8" => Kind::Integer,
                    "text" | "varchar" => Kind::Text,
                    "uuid" => Kind::Uuid,
                    _ => Kind::Other,
                },
                is_array: row.try_get(4)?,
                has_default: row.try_get(5)?,
                is_generated: row.try_get(6)?,
            });
        }
        let find = |wanted: &String| {
            let found = columns.iter().position(|it| it.name == *wanted && !it.is_generated);
            found.ok_or_else(|| Trouble::Fatal(format!("{name} has no column {wanted:?} to write")))
        };
        let key = settings.primary_key.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        let whole = settings.column.as_ref().map(find).transpose()?;
        let by_name = columns.iter().enumerate().map(|(at, it)| (it.name.clone(), at)).collect();
        Ok(Self { name, columns, by_name, whole, is_copied: can_copy && key.is_empty(), key })
    }

    /// The statement for rows that have these columns.
    pub(super) fn insert(&self, columns: &[usize]) -> String {
        let (table, names) = (&self.name, self.list(columns, |name, _| name.to_owned()));
        if self.is_copied {
            return format!("COPY {table} ({names}) FROM STDIN");
        }
        let rows = self.rows(columns);
        let insert = format!("INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE {rows}");
        let key = self.list(&self.key, |name, _| name.to_owned());
        let others = Vec::from_iter(columns.iter().copied().filter(|it| !self.key.contains(it)));
        match self.list(&others, |name, _| format!("{name} = excluded.{name}")) {
            _ if self.key.is_empty() => insert,
            updates if updates.is_empty() => format!("{insert} ON CONFLICT ({key}) DO NOTHING"),
            updates => format!("{insert} ON CONFLICT ({key}) DO UPDATE SET {updates}"),
        }
    }

    pub(super) fn delete(&self) -> String {
        let key = self.list(&self.key, |name, _| name.to_owned());
        format!("DELETE FROM {} WHERE ({key}) IN ({})", self.name, self.rows(&self.key))
    }

    /// Reads `$1`: objects whose fields are named by the numbers of their columns, and hold the text
    /// that `COPY` would take. A cast would cut a string that is too long, and this refuses it.
    fn rows(&self, columns: &[usize]) -> String {
        let is_json = |at: usize| self.columns[at].kind == Kind::Json && !self.columns[at].is_array;
        let values = self.list(columns, |_, at| match is_json(at) {
            true => format!("\"{at}\"::{}", self.columns[at].sql_type),
            false => format!("\"{at}\""),
        });
        let types = self.list(columns, |_, at| {
            format!("\"{at}\" {}", if is_json(at) { "text" } else { &self.columns[at].sql_type })
        });
        format!("SELECT {values} FROM json_to_recordset($1::text::json) AS given ({types})")
    }

    fn list(&self, columns: &[usize], item: impl Fn(&str, usize) -> String) -> String {
        Vec::from_iter(columns.iter().map(|&at| item(&self.columns[at].quoted, at))).join(", ")
    }
}
