//! The keys of a tool that runs in a sandbox, and what makes them wrong.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use serde::Deserialize;
use serde_json::{Value, json};

use super::check::{Checked, require};
use super::parameter::Kind;
use super::{Name, Parameter, Piece, Template, Tool};
use crate::guard::egress::Network;

const POOL_LIMIT: usize = 8;
/// A mount on one of these would replace the sandbox's own.
const OWN_FOLDERS: [&str; 3] = ["/proc", "/dev", "/sys"];

/// A tool's `sandbox`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Sandbox {
    pub(crate) network: Network,
    pub(crate) memory_mb: Amount,
    pub(crate) cpu: Amount,
    pub(crate) processes: Amount,
    pub(crate) files: Vec<String>,
    pub(crate) image: Option<String>,
    pub(crate) pool: Option<usize>,
}

/// A limit as it is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) enum Amount {
    #[default]
    Unstated,
    Unlimited,
    Of(f64),
}

impl TryFrom<Value> for Amount {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let is_unlimited = value.as_str().is_some_and(|it| it.eq_ignore_ascii_case("unlimited"));
        let amount = value.as_f64().map(Self::Of).or(is_unlimited.then_some(Self::Unlimited));
        amount.ok_or("write a limit as a number, with no quotes or unit, or as `unlimited`")
    }
}

/// A template whose spaces all count.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Exact(pub(crate) Template);

impl TryFrom<String> for Exact {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Template::parse(&text).map(Self)
    }
}

/// A language of Dify's code nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Language {
    Python3,
    Nodejs,
}

impl Tool {
    /// Gives a tool with `code` the parameters that all such tools have.
    pub(super) fn declare_code_parameters(&mut self) -> Checked {
        let Some(code) = &self.code else { return Ok(()) };
        let own = "has `code`, whose parameters are always `language` and `code`; remove its own";
        require(self.parameters.is_empty(), &self.name, own)?;
        let languages: Vec<_> = code.keys().collect();
        let declared = [
            ("language", json!({"type": "string", "enum": languages})),
            ("code", json!({"type": "string", "description": "A whole program"})),
        ];
        let parameter = |(name, declaration)| {
            let parameter = Parameter::deserialize(declaration).expect("it is written above");
            (self.name.beside(name), Box::new(parameter))
        };
        self.parameters = BTreeMap::<Name, _>::from(declared.map(parameter));
        Ok(())
    }

    pub(super) fn has_command_keys(&self) -> bool {
        self.sandbox.is_some() || self.stdin.is_some() || !self.env.is_empty()
    }

    pub(super) fn check_command(&self) -> Checked {
        let name = &self.name;
        let words = self.run.iter().flatten().map(|word| &word.0);
        let has_program = match &self.code {
            Some(code) => !code.is_empty() && code.values().all(|it| !it.trim().is_empty()),
            None => words.clone().next().is_some_and(|program| !program.0.is_empty()),
        };
        let lack = "needs a program, as in `run: [date]` or `code: { python3: python3 }`";
        require(has_program, name, lack)?;
        let taken = "has `code`, which is the program's input; remove `stdin`";
        require(self.code.is_none() || self.stdin.is_none(), name, taken)?;
        let open = words.clone().chain(self.stdin.iter().map(|it| &it.0));
        let exposed = "has a secret in `run` or `stdin`; pass it in `env`";
        require(open.clone().all(|it| it.secrets().next().is_none()), name, exposed)?;
        for value in open.chain(self.env.values().map(|it| &it.0)).flat_map(Template::values) {
            let unknown = format!(
                "has {{{value}}}, which is not a parameter; write {{{{ and }}}} for plain braces"
            );
            require(self.parameters.contains_key(value), name, unknown)?;
        }
        words.clone().try_for_each(|word| self.check_word(word))?;
        for variable in self.env.keys() {
            let fits = variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && variable.starts_with(|c: char| !c.is_ascii_digit());
            require(fits, name, format!("has {variable:?} in `env`, which is no variable's name"))?;
        }
        self.sandbox.iter().try_for_each(|sandbox| sandbox.check(name))
    }

    /// Inside a longer text, which may be a script, an argument could become code.
    fn check_word(&self, word: &Template) -> Checked {
        let is_option = |text: &str| {
            text.starts_with('-') && text.strip_suffix('=').is_some_and(super::is_name)
        };
        let fits = match &word.0[..] {
            [Piece::Value(_)] => true,
            [Piece::Text(option), Piece::Value(name)] => {
                is_option(option) && self.parameters[&**name].kind != Kind::Array
            }
            _ => word.values().next().is_none(),
        };
        let misfit = "has a placeholder inside a longer argument; write it alone or as \
                      --option={name}, and give a script its values through `env`";
        require(fits, &self.name, misfit)
    }
}

impl Sandbox {
    fn check(&self, name: &Name) -> Checked {
        for (key, amount, range, is_whole) in [
            ("memory_mb", self.memory_mb, 16.0..=1_048_576.0, true),
            ("cpu", self.cpu, 0.01..=1024.0, false),
            ("processes", self.processes, 1.0..=65_536.0, true),
        ] {
            let Amount::Of(amount) = amount else { continue };
            let kind = if is_whole { "a whole number" } else { "a number" };
            let misfit = format!("needs {kind} from {} to {} as {key}", range.start(), range.end());
            require(range.contains(&amount) && (!is_whole || amount.fract() == 0.0), name, misfit)?;
        }
        for file in &self.files {
            let path = Path::new(file.trim());
            let fits = path.components().all(|part| part != Component::ParentDir)
                && path.file_name().is_some()
                && !OWN_FOLDERS.iter().any(|own| path.starts_with(own))
                && !file.contains(char::is_control);
            let misfit = format!(
                "cannot show {file:?}; in `files`, name a file or folder, with no `..`, that is not \
                 the root or under /proc, /dev or /sys"
            );
            require(fits, name, misfit)?;
        }
        let is_image = |image: &String| {
            image.starts_with(|c: char| c.is_ascii_alphanumeric())
                && image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
        };
        let misfit = "needs an image's name, such as docker.io/library/python:3.13";
        require(self.image.iter().all(is_image), name, misfit)?;
        let misfit = format!("can have a `pool` only with an `image`, and of at most {POOL_LIMIT}");
        require(self.pool.is_none_or(|it| it <= POOL_LIMIT && self.image.is_some()), name, misfit)
    }
}
