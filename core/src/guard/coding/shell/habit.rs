//! What a program does with its arguments, as far as `programs.yaml` tells.

use std::path::Path;

use serde::Deserialize;

use super::Walk;
use super::expand::Argument;
use super::program::PROGRAMS;
use crate::guard::coding::deed::{Access, Deed, Run};
use crate::guard::coding::pattern::{fits, fits_option};
use crate::guard::coding::place::Target;

const SECRET_NAMES: &str = "*KEY*|*TOKEN*|*SECRET*|*PASSW*|*_URL*|*_DSN*";

/// What a program does with its operands.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Habit {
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

pub(super) fn has_option(words: &[String], options: &str) -> bool {
    words.iter().take_while(|word| *word != "--").any(|word| fits_option(options, word))
}

/// The places of the words that are not options.
pub(super) fn operands(words: &[String]) -> Vec<usize> {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    (1..words.len()).filter(|at| *at > end || !words[*at].starts_with('-')).collect()
}

impl Walk<'_, '_> {
    pub(super) fn touch_guessed(&mut self, access: Access, cwd: &Path, word: &str) {
        for target in self.survey.guess(cwd, word) {
            self.survey.note(Deed::Touch(access, target));
        }
    }

    pub(super) fn follow_habit(&mut self, run: &mut Run, arguments: &[Argument], cwd: &Path) {
        // An unknown word could be any option.
        if let Some(at) = arguments.iter().position(|it| it.is_unknown)
            && (!fits(&PROGRAMS.take_any_word, &run.words[0])
                || at == 1 && run.words[0] == "printf")
        {
            self.survey.unclear("an argument that is known only when it runs");
        }
        if self.special(&run.words, cwd) {
            return;
        }
        let mut listed = PROGRAMS.habits.iter();
        let listed = listed.find(|(_, commands)| commands.iter().any(|it| it.matches(&run.words)));
        let (words, arguments) = (&run.words, &arguments[arguments.len() - run.words.len()..]);
        match listed.map_or(Habit::Builds, |(habit, _)| *habit) {
            Habit::Prints => {}
            Habit::Looks => self.read(Access::Look, words, None, cwd),
            Habit::Reads => self.read(Access::Read, words, None, cwd),
            Habit::Searches => self.read(Access::Search, words, None, cwd),
            Habit::Greps => self.grep(words, cwd),
            Habit::Writes => self.change(Access::Write, arguments, &operands(words), cwd),
            Habit::Rewrites => self.change(Access::Rewrite, arguments, &operands(words), cwd),
            Habit::Deletes => self.change(Access::Delete, arguments, &operands(words), cwd),
            Habit::Copies => self.transfer(Access::Search, words, arguments, cwd),
            Habit::Moves => self.transfer(Access::Delete, words, arguments, cwd),
            Habit::Builds => self.build(run, cwd),
        }
    }

    fn read(&mut self, access: Access, words: &[String], pattern: Option<usize>, cwd: &Path) {
        for (at, word) in words.iter().enumerate().skip(1) {
            if Some(at) != pattern && !word.starts_with("--exclude") {
                self.touch_guessed(access, cwd, word);
            }
        }
    }

    fn grep(&mut self, words: &[String], cwd: &Path) {
        let (ground, operands) = (self.survey.ground, operands(words));
        // The first operand is the pattern, unless it may be an option's value.
        let may_take_file = |it: &String| !it.contains('=') && fits_option("-g|--*", it);
        let pattern = operands.first().copied().filter(|at| {
            !words[1..*at].iter().any(may_take_file) && !has_option(words, "-e|-f|--regexp|--file")
        });
        self.read(Access::Search, words, pattern, cwd);
        // With no path it searches its folder, and we cannot always tell a path from a pattern.
        let has_path = |at: &usize| ground.disk.exists(&cwd.join(&words[*at]));
        let has_plain_path = operands.iter().skip(1).any(has_path)
            && ground.in_workspace(&Target::new(cwd, ground.disk)).is_some();
        let searches_here =
            !has_plain_path && (words[0] != "grep" || has_option(words, "-r|-R|-d|--recursive"));
        if searches_here {
            self.survey.touch(Access::Search, cwd, ".");
        }
        // A search of hidden files for such a name, or for every line, would print a secret.
        let finds_secret = |at: &usize| {
            fits(SECRET_NAMES, &words[*at].to_uppercase())
                || Some(*at) == pattern && ["", ".", ".*", "^", "="].contains(&&*words[*at])
        };
        let reads_hidden = words[0] != "rg" || has_option(words, "-u|--hidden|--unrestricted");
        if reads_hidden && operands.iter().any(finds_secret) && !has_option(words, "--include") {
            let folders = operands.iter().filter(|at| Some(**at) != pattern).map(|at| &*words[*at]);
            let files = folders.chain(searches_here.then_some(".")).map(|it| format!("{it}/.env"));
            for file in files.filter(|file| ground.disk.exists(&cwd.join(file))) {
                self.survey.touch(Access::Read, cwd, &file);
            }
        }
    }

    fn change(&mut self, access: Access, arguments: &[Argument], operands: &[usize], cwd: &Path) {
        for option in arguments.iter().filter(|it| it.text.starts_with('-')) {
            self.touch_guessed(access.min(Access::Rewrite), cwd, &option.text);
        }
        for file in operands.iter().map(|at| &arguments[*at]).filter(|it| !it.is_unknown) {
            self.survey.touch(access, cwd, &file.text);
            if access == Access::Delete && file.is_one_of_all {
                let folder = file.text.rsplit_once('/').map_or(".", |(folder, _)| folder);
                self.survey.touch(access, cwd, &format!("{folder}/."));
            }
        }
    }

    /// `cp` and `mv`, which do `access` to their sources.
    fn transfer(&mut self, access: Access, words: &[String], arguments: &[Argument], cwd: &Path) {
        let mut sources = operands(words);
        if has_option(
            words,
            "-t|-T|-S|-l|-s|--target-directory|--no-target-directory|--suffix|--link|--symbolic-link",
        ) {
            return self.change(access.max(Access::Rewrite), arguments, &sources, cwd);
        }
        let target = sources.pop().map(|at| &arguments[at]).filter(|it| !it.is_unknown);
        self.change(access, arguments, &sources, cwd);
        let Some(Argument { text: target, .. }) = target else { return };
        let is_folder = self.survey.ground.disk.exists(&cwd.join(target).join("."));
        self.survey.touch(if is_folder { Access::Write } else { Access::Rewrite }, cwd, target);
        for source in sources.iter().map(|at| &arguments[*at]).filter(|it| !it.is_unknown) {
            let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            self.survey.touch(Access::Search, cwd, &source.text);
            self.survey.touch(Access::Rewrite, cwd, &format!("{target}/{name}"));
        }
    }

    /// Of any other program we assume that it may change its folder and what it is given.
    fn build(&mut self, run: &mut Run, cwd: &Path) {
        let disk = self.survey.ground.disk;
        run.may_write.extend(self.survey.locate(cwd, ".").map(|it| Target::new(&it, disk)));
        for word in &run.words[1..] {
            run.may_write.extend(self.survey.guess(cwd, word));
        }
        if fits(&PROGRAMS.interpreters, &run.words[0])
            && run.words.get(1).is_some_and(|it| !it.starts_with('-'))
        {
            run.words[1] = self.script_name(&run.words[1], cwd);
            // As typed, `./../x` would pass for a script of the workspace.
            if run.typed[1].starts_with("./") {
                run.typed[1] = run.words[1].clone();
            }
        }
    }
}
