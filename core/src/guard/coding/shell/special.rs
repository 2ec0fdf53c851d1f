//! `find`, `sed`, `awk` and `jq`, whose arguments are small programs of their own.

use std::path::Path;

use super::Walk;
use super::expand::{Argument, FOLDER_LIMIT, widened};
use super::habit::{has_option, operands};
use crate::guard::coding::deed::{Access, DISK_COST};
use crate::guard::coding::pattern::{fits, wildcard};

/// What follows the next `delimiter` that is not escaped.
fn past(text: &str, delimiter: char, is_regex: bool) -> Option<&str> {
    let (mut letters, mut is_in_class) = (text.chars(), false);
    loop {
        match letters.next()? {
            '\\' => drop(letters.next()),
            // Versions of sed disagree on a delimiter between brackets.
            it if it == delimiter => return (!is_in_class).then_some(letters.as_str()),
            '[' => is_in_class = is_regex,
            ']' => is_in_class = false,
            _ => {}
        }
    }
}

/// `Some` if a sed script only prints and edits: no `e`, `r`, `w` or anything rare.
fn only_edits(mut script: &str) -> Option<()> {
    loop {
        let mut letters = script.chars();
        let Some(letter) = letters.next() else { return Some(()) };
        script = letters.as_str();
        match letter {
            '/' => script = past(script, '/', true)?,
            's' | 'y' => {
                let delimiter = letters.next().filter(|it| "/|#,:@!~_%".contains(*it))?;
                script = past(past(letters.as_str(), delimiter, true)?, delimiter, false)?;
                script = script
                    .trim_start_matches(|it: char| "gpiImM ".contains(it) || it.is_ascii_digit());
                script.chars().next().is_none_or(|it| ";}\n".contains(it)).then_some(())?;
            }
            'a' | 'i' | 'c' => script = past(script, '\n', false).unwrap_or_default(),
            it if it.is_ascii_digit() || " \t\n;{}!,$~+=pdqQnNgGhHxlDPI".contains(it) => {}
            _ => return None,
        }
    }
}

/// Whether an awk program only reads its input and prints.
fn only_prints(program: &str) -> bool {
    let printing = program.split_once("print").map_or("", |(_, after)| after);
    let outward = ["system", "getline", "ENVIRON", "ARGV", "SYMTAB", "@", "\\\n"];
    !outward.iter().any(|it| program.contains(it))
        && !printing.replace("||", "").contains(['>', '|'])
}

/// Whether a jq or yq filter may call one of the functions that give the environment.
fn reads_environment(filter: &str) -> bool {
    let mut words = filter.split(|it: char| !it.is_alphanumeric() && !"._/-".contains(it));
    words.any(|word| fits("env|env.*|strenv|envsubst", word))
}

impl Walk<'_, '_> {
    /// Notes the deeds of `words`, if their program is one of these.
    pub(super) fn special(&mut self, words: &[String], cwd: &Path) -> bool {
        match words[0].as_str() {
            "find" => self.find(&words[1..], cwd),
            "sed" => self.sed(words, cwd),
            "awk" | "gawk" => self.awk(&words[1..], cwd),
            "jq" | "yq" if words.iter().any(|it| reads_environment(it)) => {
                self.survey.unclear("a filter that reads the environment");
            }
            _ => return false,
        }
        true
    }

    fn sed(&mut self, words: &[String], cwd: &Path) {
        let is_script = |at: &usize| fits("-e|-ne|-Ee|--expression", &words[at - 1]);
        let given = operands(words).into_iter().filter(|at| !words[*at].is_empty());
        let (mut scripts, mut files): (Vec<_>, Vec<_>) = given.partition(is_script);
        if scripts.is_empty() && !files.is_empty() {
            scripts.push(files.remove(0));
        }
        let known =
            "--|-e|-ne|-Ee|--expression|-n|-E|-r|-nE|-En|-z|-s|-u|-i|-Ei|-i.bak|--in-place|--quiet";
        if !words[1..].iter().all(|it| !it.starts_with('-') || fits(known, it))
            || scripts.iter().any(|at| only_edits(&words[*at]).is_none())
        {
            self.survey.unclear("a sed script that may run programs or write files");
        }
        let access = if has_option(words, "-i|--in-place") { Access::Write } else { Access::Read };
        files.into_iter().for_each(|at| self.survey.touch(access, cwd, &words[at]));
    }

    fn awk(&mut self, mut words: &[String], cwd: &Path) {
        while let Some(option) = words.first().filter(|it| fits("-F*|-v*", it)) {
            words = words.get(if option.len() == 2 { 2 } else { 1 }..).unwrap_or_default();
        }
        if words.first().is_none_or(|program| program.starts_with('-') || !only_prints(program)) {
            self.survey.unclear("an awk program that may run others or write files");
        }
        words.iter().skip(1).for_each(|file| self.survey.touch(Access::Read, cwd, file));
    }

    /// What `find` comes upon stands as its `patterns`, and as the hidden names in its starting
    /// folder that fit them: unlike the shell, it matches `.git` and `.env` with `*`.
    fn found(&mut self, folder: &Path, patterns: &[&str]) -> Vec<String> {
        let mut names = match self.survey.afford(DISK_COST * patterns.len()) {
            true => self.survey.ground.disk.names(folder, FOLDER_LIMIT),
            false => return Vec::new(),
        };
        self.survey.afford(names.len() * patterns.len() * DISK_COST / 8);
        let wide = Vec::from_iter(patterns.iter().map(|it| widened(&it.to_lowercase())));
        names.retain(|name| {
            name.starts_with('.') && wide.iter().any(|it| wildcard(it, &name.to_lowercase()))
        });
        patterns.iter().map(|it| (*it).to_owned()).chain(names).collect()
    }

    fn find(&mut self, words: &[String], cwd: &Path) {
        let first_test = words.iter().position(|it| fits("-*|(|!", it)).unwrap_or(words.len());
        let (starts, tests) = words.split_at(first_test);
        let here = [".".to_owned()];
        let starts = if starts.is_empty() { &here[..] } else { starts };
        starts.iter().for_each(|start| self.survey.touch(Access::Look, cwd, start));
        let (mut names, mut is_narrow, mut is_negated) = (Vec::new(), true, false);
        let has_plus = tests.iter().any(|it| it == "+");
        let mut tests = tests.iter().map(String::as_str).peekable();
        while let Some(test) = tests.next() {
            let command: Vec<_> = match test {
                "-exec" => tests.by_ref().take_while(|it| !fits(";|+", it)).collect(),
                "-delete" => vec!["rm", "{}"],
                _ => Vec::new(),
            };
            match test {
                "-name" | "-iname" if !is_negated => {
                    names.extend(tests.next().filter(|it| *it != "*"))
                }
                "-o" | "-or" | "," => {
                    is_narrow &= tests.peek().is_some_and(|it| fits("-name|-iname", it))
                }
                "(" => is_narrow &= !is_negated,
                "-exec" if command.last() != Some(&"{}") && has_plus => {
                    self.survey.unclear("an option of find that is not followed");
                }
                _ if fits(
                    "-execdir|-ok*|-fprint*|-fls|-files0-from|-L|-H|-P|-E|-follow|-f|-O*|-D|--",
                    test,
                ) =>
                {
                    self.survey.unclear("an option of find that is not followed");
                }
                _ => {}
            }
            is_negated = fits("!|-not", test);
            if command.is_empty() {
                continue;
            }
            let names = if is_narrow && !names.is_empty() { &names[..] } else { &["."] };
            let found = starts.iter().flat_map(|start| {
                self.found(&cwd.join(start), names).into_iter().map(move |it| (start, it))
            });
            for (start, name) in Vec::from_iter(found) {
                if !self.survey.afford(command.iter().map(|it| it.len() + 64).sum()) {
                    return;
                }
                self.survey.touch(Access::Search, cwd, start);
                let argument = |word: &&str| match *word {
                    "{}" => Argument::known(format!("{start}/{name}")),
                    _ if word.contains("{}") => Argument::unknown(),
                    _ => Argument::known(*word),
                };
                self.program(&command.iter().map(argument).collect::<Vec<_>>(), cwd);
            }
        }
    }
}
