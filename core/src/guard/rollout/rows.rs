//! Past calls in JSON Lines or CSV, as programs and spreadsheets save them, read line by line.

use serde::Serialize;
use serde_json::{Map, Number, Value};

use super::sheet::Sheet;
use crate::Timestamp;
use crate::guard::manifest::Kind;
use crate::guard::request::plain;
use crate::guard::{Manifest, Tool};

const BOM: &[u8] = "\u{feff}".as_bytes();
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
    delimiter: Option<char>,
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
fn typed(cell: &str, kind: Kind, delimiter: char) -> Value {
    let read = match kind {
        Kind::Integer | Kind::Number => {
            // Spreadsheets separate cells by semicolons where the comma is the decimal sign.
            let text = cell.trim().replace(',', if delimiter == ';' { "." } else { "," });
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

enum Form {
    Unknown,
    Json,
    Csv(Sheet, Option<Vec<String>>),
}

/// A file of calls that is being read.
pub struct CallFile<'a> {
    manifest: &'a Manifest,
    agent: Option<String>,
    tool: Option<String>,
    form: Form,
    lines: u64,
}

type Rows = Vec<Result<Row, BadRow>>;

impl<'a> CallFile<'a> {
    /// No call is longer. Give a longer line cut off after this and one more byte.
    pub const LINE_LIMIT_BYTES: usize = 2 << 20;

    /// `agent` and `tool` are for rows that name none. Unless the file `is_json` by its name, its
    /// first line tells.
    pub fn new(
        manifest: &'a Manifest,
        agent: Option<String>,
        tool: Option<String>,
        is_json: bool,
    ) -> Self {
        Self {
            manifest,
            agent,
            tool,
            form: if is_json { Form::Json } else { Form::Unknown },
            lines: 0,
        }
    }

    /// Takes the next line, and gives the rows that it completes.
    ///
    /// # Errors
    /// If the file as a whole cannot be read.
    pub fn line(&mut self, bytes: &[u8]) -> Result<Rows, String> {
        self.lines += 1;
        let line = self.lines;
        if line == 1 {
            check_start(bytes)?;
        }
        let bad = |error: String| Ok(vec![Err(BadRow { line, error })]);
        let is_first = matches!(self.form, Form::Unknown);
        let text = match str::from_utf8(bytes.strip_prefix(BOM).unwrap_or(bytes)) {
            _ if bytes.len() > Self::LINE_LIMIT_BYTES => {
                Err(format!("a line has over {} bytes", Self::LINE_LIMIT_BYTES))
            }
            text => text.map_err(|_| NOT_UTF8.to_owned()),
        };
        let text = match text {
            Ok(text) => text.trim_end_matches(['\r', '\n']),
            Err(error) if is_first => return Err(error),
            Err(error) => return bad(error),
        };
        if is_first && !self.learn_form(text)? {
            return Ok(Vec::new());
        }
        if let Form::Csv(sheet, _) = &mut self.form {
            sheet.push(line, text);
            return self.records(false);
        }
        match serde_json::from_str(text) {
            _ if text.trim().is_empty() => Ok(Vec::new()),
            Ok(Value::Object(fields)) => Ok(vec![self.row(line, fields, None)]),
            Ok(_) => bad("it is not a JSON object".to_owned()),
            Err(error) => bad(format!("it is not valid JSON, from column {}", error.column())),
        }
    }

    /// The rows that were left at the end of the file.
    ///
    /// # Errors
    /// If the file as a whole cannot be read.
    pub fn finish(mut self) -> Result<Rows, String> {
        self.records(true)
    }

    /// Says whether the line is more than a hint of the form.
    fn learn_form(&mut self, line: &str) -> Result<bool, String> {
        let hint = line.trim_matches('"').strip_prefix("sep=").and_then(|it| it.chars().next());
        let commonest =
            ['，', '\t', ';', ','].into_iter().max_by_key(|it| line.matches(*it).count());
        self.form = match line.trim_start().chars().next() {
            None => return Ok(false),
            Some('{') => Form::Json,
            _ if line.contains('\r') => {
                return Err("its lines end in CR alone; save it with LF or CRLF".to_owned());
            }
            _ => Form::Csv(Sheet::new(hint.or(commonest).unwrap_or(',')), None),
        };
        Ok(hint.is_none())
    }

    fn records(&mut self, is_at_end: bool) -> Result<Rows, String> {
        let mut rows = Vec::new();
        while let Form::Csv(sheet, header) = &mut self.form
            && let Some(record) = sheet.pop(is_at_end)
        {
            let delimiter = Some(sheet.delimiter);
            match (record, &*header) {
                (Err(bad), None) => return Err(format!("in its header, {}", bad.error)),
                (Err(bad), Some(_)) => rows.push(Err(bad)),
                (Ok((_, cells)), _) if cells.iter().all(|cell| cell.trim().is_empty()) => {}
                (Ok((_, cells)), None) => {
                    let given = [("agent", &self.agent), ("tool", &self.tool)];
                    *header = Some(columns(&cells, given)?);
                }
                (Ok((line, cells)), Some(columns)) => {
                    let cells = columns.iter().cloned().zip(cells).filter(|(_, it)| !it.is_empty());
                    let fields = cells.map(|(column, cell)| (column, cell.into())).collect();
                    rows.push(self.row(line, fields, delimiter));
                }
            }
        }
        Ok(rows)
    }

    fn row(
        &self,
        line: u64,
        mut fields: Map<String, Value>,
        delimiter: Option<char>,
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
    Err(match bytes.strip_prefix(BOM).unwrap_or(bytes) {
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
