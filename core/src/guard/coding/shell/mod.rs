//! The deeds of a shell command. Every branch is walked, in every state that the shell could be in.

mod expand;
mod habit;
mod program;
mod special;
mod syntax;
mod word;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use self::expand::Argument;
use self::syntax::{After, Body, Command, List, Pipeline, Redirect, Word, is_name};
use super::deed::{Access, DISK_COST, Deed, Run, Survey};
use super::place::walk;

const LENGTH_LIMIT_BYTES: usize = 256 << 10;
const STATES_LIMIT: usize = 32;
/// How often one command may start another, as `sudo`, `xargs` and `bash -c` do.
const WRAPPING_LIMIT: usize = 6;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    cwd: PathBuf,
    /// Those that the script set; `None` where their value is not known.
    variables: BTreeMap<String, Option<String>>,
}

impl State {
    /// What it takes to copy.
    fn cost(&self) -> usize {
        let sizes = self
            .variables
            .iter()
            .map(|(name, it)| name.len() + it.as_deref().map_or(0, str::len) + 64);
        DISK_COST + sizes.sum::<usize>()
    }
}

type States = BTreeSet<State>;

/// The states that the shell may be in after a command, by how that ended.
#[derive(Default)]
struct Outcome {
    succeeded: States,
    failed: States,
}

impl Outcome {
    fn either(states: States) -> Self {
        Self { succeeded: states.clone(), failed: states }
    }

    fn all(mut self) -> States {
        self.succeeded.append(&mut self.failed);
        self.succeeded
    }

    fn join(&mut self, mut other: Self) {
        self.succeeded.append(&mut other.succeeded);
        self.failed.append(&mut other.failed);
    }
}

struct Walk<'a, 'ground> {
    survey: &'a mut Survey<'ground>,
    documents: &'a [Word],
    wrapping: usize,
}

impl Survey<'_> {
    pub(super) fn shell(&mut self, text: &str, cwd: &Path) {
        self.script(text, cwd, 0);
    }

    fn script(&mut self, text: &str, cwd: &Path, wrapping: usize) {
        if text.len() > LENGTH_LIMIT_BYTES || !self.afford(text.len()) {
            return self.unclear("too long a text");
        }
        match syntax::parse(text) {
            Ok(script) => {
                let state = State { cwd: cwd.to_owned(), variables: BTreeMap::new() };
                let mut walk = Walk { survey: self, documents: &script.documents, wrapping };
                walk.list(&script.list, [state].into());
            }
            Err(what) => self.unclear(what),
        }
    }
}

impl Walk<'_, '_> {
    fn list(&mut self, list: &List, states: States) -> Outcome {
        if !self.survey.afford(states.iter().map(State::cost).sum()) {
            return Outcome::default();
        }
        let mut outcome = Outcome::either(states);
        for pipeline in list {
            let entering = match pipeline.after {
                After::Anything => std::mem::take(&mut outcome).all(),
                After::Success => std::mem::take(&mut outcome.succeeded),
                After::Failure => std::mem::take(&mut outcome.failed),
            };
            if entering.len() > STATES_LIMIT {
                self.survey.unclear("too many branches");
            }
            for state in entering.into_iter().take(STATES_LIMIT) {
                outcome.join(self.pipeline(pipeline, state));
            }
        }
        outcome
    }

    fn pipeline(&mut self, pipeline: &Pipeline, state: State) -> Outcome {
        let mut outcome = Outcome::default();
        for command in &pipeline.commands {
            outcome = self.command(command, &state);
        }
        // bash forgets what these change, while zsh keeps that of a pipeline's last command.
        if pipeline.commands.len() > 1 || pipeline.is_background {
            outcome = Outcome::either(outcome.all().into_iter().chain([state]).collect());
        }
        if pipeline.is_negated {
            std::mem::swap(&mut outcome.succeeded, &mut outcome.failed);
        }
        outcome
    }

    fn command(&mut self, command: &Command, state: &State) -> Outcome {
        if !self.survey.afford(state.cost()) {
            return Outcome::default();
        }
        command.redirects.iter().for_each(|redirect| self.redirect(redirect, state));
        let here = || States::from([state.clone()]);
        let mut outcome = match &command.body {
            Body::Simple { assignments, words } => self.simple(assignments, words, state.clone()),
            Body::Group(list) => self.list(list, here()),
            Body::Subshell(list) => {
                self.list(list, here());
                Outcome::either(here())
            }
            Body::If { test, then, otherwise } => {
                let tested = self.list(test, here());
                let mut outcome = self.list(then, tested.succeeded);
                outcome.join(self.list(otherwise, tested.failed));
                outcome
            }
            Body::For { name, values, body } => self.for_loop(name, values, body, state),
            Body::While { test, body } => self.while_loop(test, body, here()),
        };
        // A command whose redirection fails does not run.
        if !command.redirects.is_empty() {
            outcome.failed.insert(state.clone());
        }
        outcome
    }

    fn for_loop(&mut self, name: &str, values: &[Word], body: &List, state: &State) -> Outcome {
        let values: Vec<_> = values.iter().flat_map(|word| self.arguments(word, state)).collect();
        let mut states = States::from([state.clone()]);
        for value in values {
            let text = Some(value.text).filter(|_| !value.is_unknown);
            let entering = states.into_iter().map(|mut state| {
                self.assign(name, text.clone(), &mut state);
                state
            });
            let entering = entering.collect();
            // Words that are not known make any number of rounds.
            states = match value.is_unknown {
                true => self.while_loop(&List::new(), body, entering).all(),
                false => self.list(body, entering).all(),
            };
        }
        Outcome::either(states)
    }

    fn while_loop(&mut self, test: &List, body: &List, mut fresh: States) -> Outcome {
        let (mut seen, mut leaving) = (States::new(), States::new());
        while !fresh.is_empty() {
            if seen.len() > STATES_LIMIT {
                self.survey.unclear("too many branches");
                break;
            }
            seen.extend(fresh.iter().cloned());
            let mut tested = self.list(test, fresh);
            leaving.append(&mut tested.failed);
            fresh = &self.list(body, tested.succeeded).all() - &seen;
        }
        Outcome::either(leaving)
    }

    fn redirect(&mut self, redirect: &Redirect, state: &State) {
        let (access, word) = match redirect {
            Redirect::Read(word) => (Access::Read, word),
            Redirect::Write(word) => (Access::Write, word),
            Redirect::Text(word) => return drop(self.text(word, state)),
            Redirect::Document(index) => return drop(self.text(&self.documents[*index], state)),
        };
        for file in self.arguments(word, state) {
            match file.is_unknown {
                true => self.survey.unclear("a file that is known only when it runs"),
                false => self.survey.touch(access, &state.cwd, &file.text),
            }
        }
    }

    /// To the rules, every assignment is the command `export NAME=value`.
    fn assign(&mut self, name: &str, value: Option<String>, state: &mut State) {
        let text = value.as_deref().unwrap_or_default();
        let words = vec!["export".to_owned(), format!("{name}={text}")];
        self.survey.note(Deed::Run(Run { typed: words.clone(), words, ..Run::default() }));
        self.touch_guessed(Access::Read, &state.cwd, text);
        state.variables.insert(name.to_owned(), value);
    }

    fn simple(
        &mut self,
        assignments: &[(String, Word)],
        words: &[Word],
        mut state: State,
    ) -> Outcome {
        let arguments: Vec<_> =
            words.iter().flat_map(|word| self.arguments(word, &state)).collect();
        let mut assigned = state.clone();
        for (name, value) in assignments {
            let value = self.text(value, &assigned);
            self.assign(name, value, &mut assigned);
        }
        let Some((program, rest)) = arguments.split_first() else {
            return Outcome::either([assigned].into());
        };
        let names = || rest.iter().filter(|it| it.text != "-r");
        let is_named = |it: &Argument| match it.text.split_once('=') {
            Some((name, _)) => program.text == "export" && is_name(name),
            None => is_name(&it.text) && !it.is_unknown,
        };
        match program.text.as_str() {
            _ if program.is_unknown => {
                self.survey.unclear("a program that is known only when it runs")
            }
            "cd" => return self.change_folder(rest, state),
            "export" | "read" | "unset" if names().count() > 0 && names().all(is_named) => {
                for argument in names() {
                    match argument.text.split_once('=') {
                        Some((name, value)) => {
                            let value = (!argument.is_unknown).then(|| value.to_owned());
                            self.assign(name, value, &mut state);
                        }
                        None if program.text == "export" => {}
                        None => self.assign(&argument.text, None, &mut state),
                    }
                }
            }
            _ => self.program(&arguments, &state.cwd),
        }
        Outcome::either([state].into())
    }

    fn change_folder(&mut self, arguments: &[Argument], state: State) -> Outcome {
        let typed = match arguments {
            [] => self.variable("HOME", &state),
            [it] if !it.is_unknown && !it.text.starts_with(['-', '~']) => Some(it.text.clone()),
            _ => None,
        };
        let Some(path) = typed.and_then(|typed| self.survey.locate(&state.cwd, &typed)) else {
            self.survey.unclear("a folder that is known only when it runs");
            return Outcome::either([state].into());
        };
        self.survey.touch(Access::Look, &path, ".");
        // The shell takes `..` off the path as written, and tries the real one if that fails.
        let (disk, written) = (self.survey.ground.disk, walk(&path, |_| None));
        let real = (!disk.exists(&written)).then(|| walk(&path, |path| disk.link(path)));
        let moved = [written].into_iter().chain(real).map(|cwd| State { cwd, ..state.clone() });
        Outcome { succeeded: moved.collect(), failed: [state].into() }
    }
}
