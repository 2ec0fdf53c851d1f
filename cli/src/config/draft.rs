//! Adding to the configuration file. What is there stays as it is, comments and line ends too.

use std::path::{Path, PathBuf};

use larkrein_core::Language;
use larkrein_harness_adapter::Dsh;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::file::File;
use super::{Agent, Config, FeishuSection, Source};
use crate::failure::Failure;
use crate::save::Target;

const BOM: &str = "\u{feff}";

/// A file that is well-formed, but may lack anything, or not exist yet.
pub(crate) struct Draft {
    source: Source,
    original: DocumentMut,
    document: DocumentMut,
    pub(crate) is_new: bool,
    pub(crate) state_dir: PathBuf,
    pub(crate) language: Language,
    pub(crate) feishu: FeishuSection,
}

fn get<'a>(document: &'a DocumentMut, dotted: &str) -> Option<&'a Item> {
    dotted.split('.').try_fold(document.as_item(), |item, key| item.get(key))
}

impl Draft {
    pub(crate) fn open(path: &Path) -> Result<Self, Failure> {
        let source = match path.exists() {
            true => Source::read(path)?,
            false => Source { path: path.to_owned(), text: String::new() },
        };
        let file: File = source.parse()?;
        let original: DocumentMut = source.text.parse().map_err(|_| {
            Failure::usage(format!("{} cannot be edited; is it plain TOML?", path.display()))
        })?;
        Ok(Self {
            document: original.clone(),
            original,
            is_new: source.text.trim().is_empty(),
            state_dir: super::state_dir(&source, file.state_dir.as_ref())?,
            language: file.language,
            feishu: file.feishu.unwrap_or_default(),
            source,
        })
    }

    /// Whether the file set this key when it was opened.
    pub(crate) fn had(&self, dotted: &str) -> bool {
        get(&self.original, dotted).is_some()
    }

    /// A text, the items of a list of texts, or the names in a table.
    pub(crate) fn list(&self, dotted: &str) -> Vec<String> {
        let item = get(&self.document, dotted);
        let texts = item.and_then(Item::as_array).into_iter().flatten().filter_map(Value::as_str);
        let texts = texts.chain(item.and_then(Item::as_str));
        let names = item.and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter);
        texts.chain(names.map(|(name, _)| name)).map(|text| text.trim().to_owned()).collect()
    }

    /// The folders that a list names, canonical, without those that are not there.
    pub(crate) fn folders(&self, dotted: &str) -> Vec<PathBuf> {
        let path = |typed| self.source.path_of(&toml::Spanned::new(0..0, typed)).ok();
        self.list(dotted).into_iter().filter_map(|it| path(it)?.canonicalize().ok()).collect()
    }

    /// Gives the key a value and a comment, unless it has a value.
    pub(crate) fn add(&mut self, dotted: &str, value: impl Into<Value>, comment: &str) {
        let (mut value, (parent, key)) = (value.into(), self.parent(dotted));
        // An inline table has no room for comments.
        if parent.is_table() && !comment.is_empty() {
            value.decor_mut().set_suffix(format!("  # {comment}"));
        }
        let table = parent.as_table_like_mut().expect("the file's shape has been checked");
        table.entry(key).or_insert(Item::Value(value));
    }

    /// Puts `text` at the end of a list, unless it is in there.
    pub(crate) fn append(&mut self, dotted: &str, text: &str) {
        if self.list(dotted).iter().any(|listed| listed == text) {
            return;
        }
        self.add(dotted, Array::new(), "");
        let (parent, key) = self.parent(dotted);
        let list = parent[key].as_array_mut().expect("the file's shape has been checked");
        let last = list.iter_mut().last().map(Value::decor_mut);
        let suffix =
            last.as_ref().and_then(|it| it.suffix()?.as_str()).unwrap_or_default().to_owned();
        last.into_iter().for_each(|last| last.set_suffix(""));
        let tail = format!("{suffix}{}", list.trailing().as_str().unwrap_or_default());
        // In a list of several lines, a comment stays beside the item that it is about.
        match tail.rsplit_once('\n') {
            Some((comment, _)) => {
                list.push_formatted(Value::from(text).decorated(format!("{comment}\n  "), ""));
                list.set_trailing("\n");
                list.set_trailing_comma(true);
            }
            None => list.push(text),
        }
    }

    fn parent<'k>(&mut self, dotted: &'k str) -> (&mut Item, &'k str) {
        let mut names = dotted.split('.');
        let key = names.next_back().expect("a split has a last part");
        let parent = names.fold(self.document.as_item_mut(), |item, name| {
            let mut table = Table::new();
            table.set_implicit(true);
            let empty = match item.is_table() {
                true => Item::Table(table),
                false => Item::Value(table.into_inline_table().into()),
            };
            let item = item.as_table_like_mut().expect("the file's shape has been checked");
            item.entry(name).or_insert(empty)
        });
        (parent, key)
    }

    fn text(&self) -> String {
        let original = &self.source.text;
        let text = self.document.to_string().replace("\r\n", "\n");
        let text = if original.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
        let bom = if original.starts_with(BOM) { BOM } else { "" };
        format!("{bom}{}", text.trim_start_matches(BOM))
    }

    /// The configuration as it would be saved.
    pub(crate) fn check(&self) -> Result<Config, Failure> {
        let config = Config::parse(&Source { path: self.source.path.clone(), text: self.text() })?;
        for (name, agent) in &config.agents {
            if let Agent::Dsh(settings) = agent {
                Dsh::new(settings.clone())
                    .map_err(|error| Failure::usage(format!("[agents.{name}]: {error}")))?;
            }
        }
        Ok(config)
    }

    pub(crate) fn is_changed(&self) -> bool {
        self.original.to_string() != self.document.to_string()
    }

    /// Never saves a file that larkrein would refuse.
    pub(crate) fn save(&self) -> Result<Config, Failure> {
        let config = self.check()?;
        if self.is_changed() {
            Target::prepare(&self.source.path)?.write(&self.text())?;
        }
        Ok(config)
    }
}
