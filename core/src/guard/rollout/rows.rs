//! Past calls in JSON Lines or CSV, as programs and spreadsheets save them.

use serde::Serialize;
use serde_json::{Map, Number, Value};

use super::sheet::Sheet;
use crate::Timestamp;
use crate::guard::manifest::Kind;
use crate::guard::request::plain;
use crate::guard::{Manifest, Tool};

const BOM: &[u8] = "\u{feff}".as_bytes();
const ROW_LIMIT_BYTES: usize = 2 << 20;
const NOT_UTF8: &str = "it is not UTF-8 text; save the file as UTF-8 (in Excel, as \"CSV UTF-8\")";

/// A line that holds no call. The message quotes no argument.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BadRow {
    /// Counted from 1.
    pub line: u64,
    /// The cause.
    pub error: String,
}

/// One call from a file.
pub struct Row {
    pub(super) line: u64,
    pub(super) agent: String,
    pub(super) tool: String,
    pub(super) at: Option<Timestamp>,
    fields: Map<String, Value>,
    /// The delimiter, if the fields are cells of text that a manifest has yet to give types to.
    delimiter: Option<u8>,
}

/// `Order ID`, `order-id` and `orderId` are one name.
fn is_same_name(one: &str, other: &str) -> bool {
    let letters = |name: &str| -> String {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    };
    letters(one) == letters(other)
}

fn parameter<'a>(tool: &'a Tool, column: &str) -> Option<(&'a str, Kind)> {
    let like = || tool.parameters.iter().find(|(name, _)| is_same_name(name, column));
    tool.parameters.get_key_value(column).or_else(like).map(|(name, it)| (&**name, it.kind))
}

/// A cell that does not fit its type stays text, for the policy to refuse.
fn typed(cell: &str, kind: Kind, delimiter: u8) -> Value {
    let read = match kind {
        Kind::Integer | Kind::Number => {
            // Spreadsheets separate cells by semicolons where the comma is the decimal sign.
            let text = cell.trim().replace(',', if delimiter == b';' { "." } else { "," });
            let whole = text.parse::<i64>().ok().map(Number::from);
            whole.or_else(|| Number::from_f64(text.parse().ok()?)).map(Value::from)
        }
        Kind::Boolean => cell.trim().to_lowercase().parse::<bool>().ok().map(Value::from),
        Kind::Any => serde_json::from_str(cell).ok(),
        Kind::String | Kind::Array | Kind::Object => None,
    };
    read.unwrap_or_else(|| cell.into())
}

impl Row {
    pub(super) fn arguments(&self, manifest: &Manifest) -> Value {
        let (Some(delimiter), Some(tool)) = (self.delimiter, manifest.tool(&self.tool)) else {
            return self.fields.clone().into();
        };
        let argument = |(column, cell): (&String, &Value)| match parameter(tool, column) {
            Some((name, kind)) => (name.to_owned(), typed(&plain(cell), kind, delimiter)),
            None => (column.clone(), cell.clone()),
        };
        self.fields.iter().map(argument).collect()
    }
}

/// How to read a file of calls.
pub struct CallFile<'a> {
    manifest: &'a Manifest,
    agent: Option<String>,
    tool: Option<String>,
    is_json: bool,
}

type Rows<'a> = Box<dyn Iterator<Item = Result<Row, BadRow>> + 'a>;

pub(super) fn text_of(row: &[u8]) -> Result<&str, String> {
    if row.len() > ROW_LIMIT_BYTES {
        return Err(format!("a row has over {} MiB", ROW_LIMIT_BYTES >> 20));
    }
    str::from_utf8(row).map_err(|_| NOT_UTF8.to_owned())
}

impl<'a> CallFile<'a> {
    /// No file is longer.
    pub const LIMIT_BYTES: usize = 256 << 20;

    /// `agent` and `tool` are for rows that name none. Unless the file `is_json` by its name, its
    /// first line tells.
    pub fn new(
        manifest: &'a Manifest,
        agent: Option<String>,
        tool: Option<String>,
        is_json: bool,
    ) -> Self {
        Self { manifest, agent, tool, is_json }
    }

    /// The rows of `file`, each read when it is asked for.
    ///
    /// # Errors
    /// If the file as a whole cannot be read.
    pub fn rows(&'a self, file: &'a [u8]) -> Result<Rows<'a>, String> {
        if file.len() > Self::LIMIT_BYTES {
            return Err(format!("it has over {} MiB; split it", Self::LIMIT_BYTES >> 20));
        }
        let file = file.strip_prefix(BOM).unwrap_or(file);
        check_start(file.trim_ascii_start())?;
        if !self.is_json && !matches!(file.trim_ascii_start(), [] | [b'{', ..]) {
            return self.csv_rows(file);
        }
        let lines = (1..).zip(file.split(|byte| *byte == b'\n'));
        let lines = lines.filter(|(_, bytes)| !bytes.trim_ascii().is_empty());
        Ok(Box::new(lines.map(|(line, bytes)| self.json_row(line, bytes))))
    }

    fn json_row(&self, line: u64, bytes: &[u8]) -> Result<Row, BadRow> {
        let bad = |error: String| BadRow { line, error };
        // Files that were joined end to end have a mark at each seam.
        let text = text_of(bytes.strip_prefix(BOM).unwrap_or(bytes)).map_err(bad)?;
        match serde_json::from_str(text) {
            Ok(Value::Object(fields)) => self.row(line, fields, None),
            Ok(_) => Err(bad("it is not a JSON object".to_owned())),
            Err(error) => Err(bad(format!("it is not valid JSON, from column {}", error.column()))),
        }
    }

    fn csv_rows(&'a self, file: &'a [u8]) -> Result<Rows<'a>, String> {
        let mut lines = file.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        let first = text_of(lines.find(|line| !line.is_empty()).unwrap_or_default())?;
        if first.contains('\r') {
            return Err("its lines end in CR alone; save it with LF or CRLF".to_owned());
        }
        // Excel may name the delimiter on a line of its own.
        let hint = first.trim_matches('"').strip_prefix("sep=").map(|it| it.chars().next());
        let commonest =
            ['，', '\t', ';', ','].into_iter().max_by_key(|it| first.matches(*it).count());
        let delimiter = hint.map_or(commonest, |named| named.or(Some('\t'))).unwrap_or(',');
        let delimiter = (u8::try_from(delimiter).ok().filter(u8::is_ascii)).ok_or_else(|| {
            format!(
                "its cells are separated by `{delimiter}`; use ASCII commas, semicolons or tabs"
            )
        })?;
        let is_blank = |cells: &[String]| cells.iter().all(|cell| cell.trim().is_empty());
        let mut records = Sheet::new(file, delimiter)
            .filter(move |record| !record.as_ref().is_ok_and(|(_, cells)| is_blank(cells)))
            .skip(hint.is_some().into());
        let Some(header) = records.next() else { return Ok(Box::new(std::iter::empty())) };
        let (_, header) = header.map_err(|bad| format!("in its header, {}", bad.error))?;
        let columns = columns(&header, [("agent", &self.agent), ("tool", &self.tool)])?;
        Ok(Box::new(records.map(move |record| {
            let (line, cells) = record?;
            let (found, wanted) = (cells.len(), columns.len());
            if found != wanted {
                let error = format!("it has {found} cell(s), and the header has {wanted}");
                return Err(BadRow { line, error });
            }
            let cells = columns.iter().cloned().zip(cells).filter(|(_, it)| !it.is_empty());
            let fields = cells.map(|(column, cell)| (column, cell.into())).collect();
            self.row(line, fields, Some(delimiter))
        })))
    }

    fn row(
        &self,
        line: u64,
        mut fields: Map<String, Value>,
        delimiter: Option<u8>,
    ) -> Result<Row, BadRow> {
        let bad = |error: &str| BadRow { line, error: error.to_owned() };
        let is_nested = fields.get("arguments").is_some_and(Value::is_object);
        // A field with the name of one of the tool's parameters is an argument.
        let mut take = |names: &[&str], tool: Option<&str>| {
            let tool = tool.and_then(|tool| self.manifest.tool(tool)).filter(|_| !is_nested);
            let is_meant = |key: &&String| {
                names.iter().any(|name| is_same_name(key, name))
                    && tool.is_none_or(|tool| parameter(tool, key).is_none())
            };
            let key = fields.keys().find(is_meant)?.clone();
            fields.remove(&key).filter(|value| !value.is_null())
        };
        let name = |value: Value| plain(&value).trim().to_owned();
        let tool = take(&["tool"], self.tool.as_deref()).map(name).or(self.tool.clone());
        let tool = tool.ok_or_else(|| bad("it names no `tool`; add one, or give --tool"))?;
        let agent = take(&["agent"], self.agent.as_ref().map(|_| &*tool));
        let agent = agent.map(name).or(self.agent.clone());
        let agent = agent.ok_or_else(|| bad("it names no `agent`; add one, or give --agent"))?;
        let at = take(&["at", "time", "timestamp"], Some(&tool)).map(|at| {
            (self.manifest.utc_offset.moment(&plain(&at)))
                .ok_or_else(|| bad("write its time like 2027-01-04 09:00 or 2027-01-04T01:00Z"))
        });
        let nested = take(&["arguments", "args"], Some(&tool)).map(|nested| match nested {
            Value::String(text) => serde_json::from_str(&text).unwrap_or_default(),
            nested => nested,
        });
        let (fields, delimiter) = match nested {
            None => (fields, delimiter),
            Some(Value::Object(arguments)) => (arguments, None),
            Some(_) => return Err(bad("its `arguments` are not one JSON object")),
        };
        Ok(Row { line, agent, tool, at: at.transpose()?, fields, delimiter })
    }
}

fn check_start(bytes: &[u8]) -> Result<(), String> {
    Err(match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => NOT_UTF8,
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "it is a workbook; save the sheet as \"CSV UTF-8\""
        }
        [b'[', ..] => "it is a JSON array; put one object on each line, as `jq -c '.[]'` does",
        _ => return Ok(()),
    }
    .to_owned())
}

fn columns(header: &[String], given: [(&str, &Option<String>); 2]) -> Result<Vec<String>, String> {
    let columns: Vec<_> = header.iter().map(|cell| cell.trim().to_owned()).collect();
    for (name, given) in given {
        if given.is_none() && !columns.iter().any(|column| is_same_name(column, name)) {
            return Err(format!("its header has no `{name}` column; add one, or give --{name}"));
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    match columns.iter().find(|column| !column.is_empty() && !seen.insert(*column)) {
        Some(twice) => Err(format!("its header has the column {twice:?} twice")),
        None => Ok(columns),
    }
}
