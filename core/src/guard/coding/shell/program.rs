//! Which program a command runs, behind its path, its leading options and its wrappers.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use super::expand::Argument;
use super::habit::Habit;
use super::syntax::is_name;
use super::{State, WRAPPING_LIMIT, Walk};
use crate::guard::coding::deed::{Access, Deed, Run};
use crate::guard::coding::pattern::{CommandPattern, fits};
use crate::guard::coding::place::{Target, walk};
use crate::guard::manifest::read_yaml;

pub(super) static PROGRAMS: LazyLock<Programs> = LazyLock::new(|| {
    read_yaml(include_str!("programs.yaml")).expect("every test of a command reads this table")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Programs {
    installed_in: Vec<String>,
    pub(super) interpreters: String,
    package_runners: String,
    pub(super) take_any_word: String,
    leading_options: BTreeMap<String, String>,
    wrappers: BTreeMap<String, String>,
    pub(super) habits: Vec<(Habit, Vec<CommandPattern>)>,
}

/// An option's name, and its value if it takes one.
type Given<'a> = (&'a str, Option<&'a str>);

/// Splits off the leading options that `known` lists, where `-x=` takes a value.
fn leading<'a>(known: &'a str, mut words: &'a [String]) -> (Vec<Given<'a>>, &'a [String]) {
    let mut given = Vec::new();
    while let Some((word, rest)) = words.split_first() {
        let read = |option: &'a str| match option.strip_suffix('=') {
            _ if option == "_" => None,
            None => fits(option, word).then_some(((option, None), rest)),
            Some(name) if word == name => Some(((name, Some(&**rest.first()?)), &rest[1..])),
            Some(name) => {
                let value =
                    word.strip_prefix(if name.starts_with("--") { option } else { name })?;
                Some(((name, Some(value)), rest))
            }
        };
        let Some((option, rest)) = known.split(' ').find_map(read) else { break };
        given.push(option);
        words = rest;
    }
    (given, words)
}

impl Walk<'_, '_> {
    pub(super) fn program(&mut self, arguments: &[Argument], cwd: &Path) {
        let Some(program) = arguments.first() else { return };
        if program.is_unknown || self.wrapping >= WRAPPING_LIMIT {
            return self.survey.unclear("a program that is known only when it runs");
        }
        let mut words: Vec<_> = arguments.iter().map(|it| it.text.clone()).collect();
        let mut typed = words.clone();
        typed[0] = program.text.rsplit('/').next().unwrap_or_default().to_lowercase();
        if program.text.contains('/') {
            words[0] = self.program_name(&program.text, cwd);
        }
        let mut cwd = cwd.to_owned();
        let mut run = Run { typed, ..Run::default() };
        if let Some(known) = PROGRAMS.leading_options.get(&words[0]) {
            let (given, rest) = leading(known, &words[1..]);
            for (option, value) in given.into_iter().filter_map(|(it, value)| Some((it, value?))) {
                match (words[0].as_str(), option) {
                    ("git", "-C") => cwd = self.survey.locate(&cwd, value).unwrap_or(cwd),
                    ("git", "-c") => {
                        let words = ["git", "-c", value].map(str::to_owned).to_vec();
                        self.survey.note(Deed::Run(Run {
                            typed: words.clone(),
                            words,
                            ..Run::default()
                        }));
                    }
                    _ => run.may_write.extend(self.survey.guess(&cwd, value)),
                }
            }
            words = [&words[..1], rest].concat();
        }
        run.words = words;
        self.wrapping += 1;
        run.is_wrapper = self.wrapped(&run.words, arguments, &cwd);
        if !run.is_wrapper {
            self.follow_habit(&mut run, arguments, &cwd);
        }
        self.wrapping -= 1;
        self.survey.note(Deed::Run(run));
    }

    /// An installed program goes by its bare name, and any other by where it really is.
    fn program_name(&mut self, typed: &str, cwd: &Path) -> String {
        let Some(path) = self.survey.locate(cwd, typed) else { return typed.to_owned() };
        let (ground, path) = (self.survey.ground, walk(&path, |_| None));
        let folder = Target::new(path.parent().unwrap_or(&path), ground.disk);
        let folder = ground.in_workspace(&folder).unwrap_or(format!("/{}", folder.real.join("/")));
        match path.file_name().filter(|_| PROGRAMS.installed_in.iter().any(|it| fits(it, &folder)))
        {
            Some(name) => name.to_string_lossy().into_owned(),
            None => self.script_name(typed, cwd),
        }
    }

    pub(super) fn script_name(&mut self, typed: &str, cwd: &Path) -> String {
        let Some(path) = self.survey.locate(cwd, typed) else { return String::new() };
        let target = Target::new(&path, self.survey.ground.disk);
        let name = self
            .survey
            .ground
            .in_workspace(&target)
            .unwrap_or(format!("/{}", target.real.join("/")));
        self.survey.note(Deed::Touch(Access::Read, target));
        name
    }

    /// Walks the command that `words` only start, if they are of that kind.
    fn wrapped(&mut self, words: &[String], arguments: &[Argument], cwd: &Path) -> bool {
        let inner = |rest: &[String]| arguments.split_at(arguments.len() - rest.len());
        if let [shell, options, script] = words
            && fits("bash|sh|zsh|dash", shell)
            && fits("-c|-lc|-ec|-xc|-euc", options)
            && arguments.iter().all(|it| !it.is_unknown)
        {
            self.survey.script(script, cwd, self.wrapping);
            return true;
        }
        let found = PROGRAMS.wrappers.iter().find_map(|(start, known)| {
            let length = start.split(' ').count();
            let is_it = start.split(' ').zip(words).all(|(piece, word)| fits(piece, word));
            Some((known, words.get(length..).filter(|_| is_it)?))
        });
        let Some((known, rest)) = found else { return false };
        let (given, rest) = leading(known, rest);
        let rest = rest.get(usize::from(known.ends_with('_'))..).unwrap_or_default();
        let mut rest = rest.strip_prefix(&["--".to_owned()]).unwrap_or(rest);
        let mut state = State { cwd: cwd.to_owned(), variables: BTreeMap::new() };
        while let Some((name, value)) = rest.first().and_then(|it| it.split_once('='))
            && is_name(name)
            && fits("env|sudo|cross-env", &words[0])
        {
            self.assign(name, Some(value.to_owned()), &mut state);
            rest = &rest[1..];
        }
        let (own, command) = inner(rest);
        if rest.first().is_none_or(|it| it.starts_with('-')) || own.iter().any(|it| it.is_unknown) {
            return false;
        }
        if fits(&PROGRAMS.package_runners, &words[0])
            && rest[0].contains('/')
            && !fits("./*|node_modules/.bin/*", &rest[0])
        {
            return false;
        }
        let mut command = command.to_vec();
        if words[0] == "xargs" {
            let mark =
                given.iter().rev().find_map(|(option, value)| value.filter(|_| *option == "-I"));
            command
                .iter_mut()
                .for_each(|it| it.is_unknown |= mark.is_some_and(|mark| it.text.contains(mark)));
            command.push(Argument::unknown());
        }
        self.program(&command, cwd);
        true
    }
}
