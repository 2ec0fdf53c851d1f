//! What one program does with its arguments, as far as `programs.yaml` tells.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use super::expand::Argument;
use super::syntax::is_name;
use super::{State, WRAPPING_LIMIT, Walk};
use crate::guard::coding::deed::{Access, Deed, Run};
use crate::guard::coding::pattern::{CommandPattern, fits, fits_option};
use crate::guard::coding::place::{Target, walk};
use crate::guard::manifest::read_yaml;

static PROGRAMS: LazyLock<Programs> = LazyLock::new(|| {
    read_yaml(include_str!("programs.yaml")).expect("every test of a command reads this table")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Programs {
    installed_in: Vec<String>,
    interpreters: String,
    leading_options: BTreeMap<String, String>,
    wrappers: BTreeMap<String, String>,
    habits: Vec<(Habit, Vec<CommandPattern>)>,
}

/// What a program does with its operands.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Habit {
    Prints,
    Looks,
    Reads,
    Searches,
    Greps,
    Writes,
    Rewrites,
    Deletes,
    Copies,
    Moves,
    Builds,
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

pub(super) fn has_option(words: &[String], options: &str) -> bool {
    words.iter().take_while(|word| *word != "--").any(|word| fits_option(options, word))
}

/// The places of the words that are not options.
pub(super) fn operands(words: &[String]) -> Vec<usize> {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    (1..words.len()).filter(|at| *at > end || !words[*at].starts_with('-')).collect()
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

    fn script_name(&mut self, typed: &str, cwd: &Path) -> String {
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

    pub(super) fn touch_guessed(&mut self, access: Access, cwd: &Path, word: &str) {
        for target in self.survey.guess(cwd, word) {
            self.survey.note(Deed::Touch(access, target));
        }
    }

    fn follow_habit(&mut self, run: &mut Run, arguments: &[Argument], cwd: &Path) {
        let mut listed = PROGRAMS.habits.iter();
        let listed = listed.find(|(_, commands)| commands.iter().any(|it| it.matches(&run.words)));
        let habit = listed.map_or(Habit::Builds, |(habit, _)| *habit);
        // An unknown word could be any option, so only programs with none to fear may get one.
        let unknown = arguments.iter().position(|it| it.is_unknown);
        let is_harmless = matches!(habit, Habit::Prints | Habit::Looks)
            && !fits("test|[|tree|date|command|git", &run.words[0]);
        if unknown.is_some_and(|at| !is_harmless || at == 1 && run.words[0] == "printf") {
            self.survey.unclear("an argument that is known only when it runs");
        }
        if self.special(&run.words, cwd) || habit == Habit::Prints {
            return;
        }
        let words = &run.words;
        let mut operands = operands(words);
        let (mut access, mut last) = match habit {
            Habit::Prints | Habit::Looks => (Access::Look, None),
            Habit::Reads => (Access::Read, None),
            Habit::Searches | Habit::Greps => (Access::Search, None),
            Habit::Writes => (Access::Write, None),
            Habit::Rewrites => (Access::Rewrite, None),
            Habit::Deletes => (Access::Delete, None),
            Habit::Copies => (Access::Search, operands.pop()),
            Habit::Moves => (Access::Delete, operands.pop()),
            Habit::Builds => return self.build(run, cwd),
        };
        if last.is_some() && has_option(words, "-t|--target-directory|-l|--link|-s|--symbolic-link")
        {
            operands.extend(last.take());
            access = access.max(Access::Rewrite);
        }
        let mut pattern = None;
        if habit == Habit::Greps {
            // Only a word before any option's value is surely the pattern.
            let is_flag = |it: &String| {
                it.starts_with("--") && it.contains('=') || !fits_option("-e|-f|-g|--*", it)
            };
            let is_first = |at: &usize| words[1..*at].iter().all(is_flag);
            pattern = operands
                .first()
                .copied()
                .filter(|at| is_first(at) && !has_option(words, "-e|-f|--regexp|--file"));
            if operands.len() < 2
                || operands.iter().all(|at| !self.survey.ground.disk.exists(&cwd.join(&words[*at])))
            {
                let is_recursive = words[0] != "grep" || has_option(words, "-r|-R|-d|--recursive");
                self.survey.touch(if is_recursive { access } else { Access::Look }, cwd, ".");
            }
        }
        let skipped = arguments.len() - words.len();
        for (at, word) in words.iter().enumerate().skip(1) {
            let is_unknown = |at: usize| arguments[at + skipped].is_unknown;
            if is_unknown(at)
                || Some(at) == pattern
                || Some(at) == last
                || word.starts_with("--exclude")
            {
                continue;
            } else if access < Access::Write && last.is_none()
                || operands.binary_search(&at).is_err()
            {
                self.touch_guessed(access.min(Access::Rewrite), cwd, word);
                continue;
            }
            self.survey.touch(access, cwd, word);
            if habit == Habit::Moves {
                self.survey.touch(Access::Search, cwd, word);
            }
            if access == Access::Delete && arguments[at + skipped].is_one_of_all {
                self.survey.touch(
                    access,
                    cwd,
                    &format!("{}/.", word.rsplit_once('/').map_or(".", |it| it.0)),
                );
            }
            if let Some(last) = last.filter(|last| !is_unknown(*last)) {
                self.place(word, &words[last], cwd);
            }
        }
    }

    /// Copying or moving `source` writes `target`, or its own name in there.
    fn place(&mut self, source: &str, target: &str, cwd: &Path) {
        let is_folder = self.survey.ground.disk.exists(&cwd.join(target).join("."));
        let name = source.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        self.survey.touch(if is_folder { Access::Write } else { Access::Rewrite }, cwd, target);
        self.survey.touch(Access::Rewrite, cwd, &format!("{target}/{name}"));
    }

    /// Of any other program we assume that it may change its folder and what it is given.
    fn build(&mut self, run: &mut Run, cwd: &Path) {
        run.may_write.extend(
            self.survey.locate(cwd, ".").map(|it| Target::new(&it, self.survey.ground.disk)),
        );
        for word in &run.words[1..] {
            run.may_write.extend(self.survey.guess(cwd, word));
        }
        if fits(&PROGRAMS.interpreters, &run.words[0])
            && run.words.get(1).is_some_and(|it| !it.starts_with('-'))
        {
            run.words[1] = self.script_name(&run.words[1], cwd);
        }
    }
}
