//! Conditions in the Common Expression Language, over `agent`, `tool`, `args` and `time`.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{EntryExpr, Expr};
use cel::{Context, Env, IdedExpr, Value};
use serde::Deserialize;
use serde_json::Value as Json;

/// Parsing and evaluation recurse, so both the length and the nesting are bounded.
const LIMIT_BYTES: usize = 1000;
const DEPTH_LIMIT: u16 = 16;
const FIELDS: [(&str, &[&str]); 3] = [
    ("agent", &["name", "roles", "domain", "attributes"]),
    ("tool", &["name", "domain", "side_effect"]),
    ("time", &["hour", "minute", "weekday", "date"]),
];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// The value of each variable.
pub(crate) type Facts<'a> = [(&'static str, &'a Json); 4];

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Condition {
    pub(crate) source: String,
    expression: IdedExpr,
    /// Each free variable that it reads, and the field if one is named.
    reads: Vec<(String, Option<String>)>,
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if source.len() > LIMIT_BYTES {
            return Err(format!("a condition has at most {LIMIT_BYTES} bytes"));
        }
        let parsed = ENV.parser().max_recursion_depth(DEPTH_LIMIT).parse(&source);
        let expression = parsed.map_err(|failure| {
            let cause = failure.errors.first().map_or("", |error| &error.msg);
            format!("this condition is not valid CEL: {cause}")
        })?;
        let mut reads = Vec::new();
        collect(&expression, &mut reads);
        for (variable, field) in &reads {
            match (FIELDS.iter().find(|(name, _)| name == variable), field) {
                (Some((_, fields)), Some(field)) if !fields.contains(&field.as_str()) => {
                    return Err(format!(
                        "`{variable}` has no `{field}`, only {}",
                        fields.join(", ")
                    ));
                }
                (None, _) if variable != "args" => {
                    return Err(format!(
                        "a condition knows agent, tool, args and time, but not `{variable}`"
                    ));
                }
                _ => {}
            }
        }
        Ok(Self { source: source.trim().to_owned(), expression, reads })
    }
}

fn collect(expression: &IdedExpr, reads: &mut Vec<(String, Option<String>)>) {
    match &expression.expr {
        Expr::Ident(name) => reads.push((name.clone(), None)),
        Expr::Select(select) => match &select.operand.expr {
            Expr::Ident(name) => reads.push((name.clone(), Some(select.field.clone()))),
            _ => collect(&select.operand, reads),
        },
        Expr::Call(call) => {
            call.target.as_deref().into_iter().chain(&call.args).for_each(|it| collect(it, reads));
        }
        Expr::List(list) => list.elements.iter().for_each(|it| collect(it, reads)),
        Expr::Map(map) => {
            for entry in &map.entries {
                if let EntryExpr::MapEntry(entry) = &entry.expr {
                    [&entry.key, &entry.value].into_iter().for_each(|it| collect(it, reads));
                }
            }
        }
        Expr::Comprehension(each) => {
            collect(&each.iter_range, reads);
            let mut inner = Vec::new();
            collect(&each.loop_step, &mut inner);
            inner.retain(|(name, _)| *name != each.iter_var && *name != each.accu_var);
            reads.append(&mut inner);
        }
        _ => {}
    }
}

/// Whole numbers become CEL's `int`, which is what a literal such as `100` is.
fn to_cel(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => (*truth).into(),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Value::Int)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| (name.clone().into(), to_cel(value)));
            Value::Map(cel::objects::Map { map: Arc::new(fields.collect()) })
        }
    }
}

impl Condition {
    /// `None` if it fails or is not a truth value. The cause may quote arguments, so it is dropped.
    pub(crate) fn holds(&self, facts: &Facts) -> Option<bool> {
        let mut context = Context::with_env(ENV.clone());
        for (name, value) in facts.iter().filter(|(name, _)| self.reads(name)) {
            context.add_variable_from_value(*name, to_cel(value));
        }
        match context.resolve(&self.expression) {
            Ok(Value::Bool(truth)) => Some(truth),
            _ => None,
        }
    }

    pub(crate) fn reads(&self, variable: &str) -> bool {
        self.reads.iter().any(|(name, _)| name == variable)
    }

    /// Whether its result can depend on the argument of this name.
    pub(crate) fn reads_argument(&self, argument: &str) -> bool {
        let mut reads = self.reads.iter().filter(|(name, _)| name == "args");
        reads.any(|(_, field)| field.as_ref().is_none_or(|field| field == argument))
    }

    /// Whether it can differ between two calls by one agent.
    pub(crate) fn varies(&self) -> bool {
        self.reads("args") || self.reads("time")
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = &str> {
        self.reads.iter().filter(|(name, _)| name == "args").filter_map(|(_, it)| it.as_deref())
    }
}
