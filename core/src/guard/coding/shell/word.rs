//! The syntax of one word: quotes, escapes, `~`, braces, variables and substitutions.

use super::syntax::{Parsed, Parser, Part, Word, ends_word, is_in_name, is_name};

const RANGE_LIMIT: u32 = 256;

fn is_plain(it: char) -> bool {
    !ends_word(it) && !it.is_control() && !"'\"\\$`{}~".contains(it)
}

/// What `{inside}` stands for.
fn braces(inside: &str) -> Parsed<Part> {
    if inside.contains(',') {
        return Ok(Part::Choice(inside.split(',').map(str::to_owned).collect()));
    }
    let Some((first, last)) = inside.split_once("..") else {
        return Ok(Part::Bare(format!("{{{inside}}}")));
    };
    let number = |text: &str| text.parse::<u32>().ok().filter(|it| it.to_string() == text);
    let range = number(first).zip(number(last));
    let (first, last) = range
        .filter(|(first, last)| first <= last && *last <= RANGE_LIMIT)
        .ok_or("a range in braces")?;
    Ok(Part::Choice((first..=last).map(|it| it.to_string()).collect()))
}

impl Parser<'_> {
    pub(super) fn word(&mut self) -> Parsed<Word> {
        // An argument that looks like an assignment has its `~` expanded like one.
        let Some(name) = self.assigned_name() else { return self.parts(false) };
        let mut word = self.value()?;
        word.insert(0, Part::Bare(name + "="));
        Ok(word)
    }

    /// What follows `NAME=`.
    pub(super) fn value(&mut self) -> Parsed<Word> {
        self.parts(true)
    }

    fn parts(&mut self, is_value: bool) -> Parsed<Word> {
        let mut word = Word::new();
        while !self.is_at_word_end() {
            if self.eat("'") {
                word.push(Part::Quoted(self.take_while(|it| it != '\'').to_owned()));
                self.eat("'").then_some(()).ok_or("an open quote")?;
            } else if self.eat("\"") {
                self.interpolated(Some('"'), &mut word)?;
            } else if self.eat("\\\n") {
                // Joined lines could make a keyword, an assignment or an operator of two halves.
                let is_last = self.rest.starts_with([' ', '\t']);
                is_last.then_some(()).ok_or("a word that is split over two lines")?;
            } else if self.eat("\\") {
                word.push(Part::Quoted(self.letter().ok_or("unfinished syntax")?.into()));
            } else if self.eat("$") {
                // A last `$` stops some versions of bash from splitting the word.
                if self.is_at_word_end()
                    && !self.rest.starts_with('(')
                    && word
                        .iter()
                        .any(|it| matches!(it, Part::Variable { .. } | Part::Output { .. }))
                {
                    return Err("a `$` of a rare kind");
                }
                word.push(self.dollar(false)?);
            } else if self.eat("~") {
                word.push(self.tilde(&word, is_value)?);
            } else if self.eat("{") {
                let inside = self.take_while(is_plain);
                let follows_variable = matches!(word.last(), Some(Part::Variable { .. }));
                if follows_variable || !self.eat("}") || self.rest.starts_with(['<', '>', '~']) {
                    return Err("braces");
                }
                word.push(braces(inside)?);
            } else {
                match self.take_while(is_plain) {
                    "" => return Err("a backquote, a stray brace or a control character"),
                    text => word.push(Part::Bare(text.to_owned())),
                }
            }
        }
        let has_choice = word.iter().any(|part| matches!(part, Part::Choice(_)));
        let has_brace = word.iter().any(|part| matches!(part, Part::Bare(it) if it.contains('{')));
        if has_choice && (is_value || has_brace) { Err("braces") } else { Ok(word) }
    }

    fn letter(&mut self) -> Option<char> {
        let mut letters = self.rest.chars();
        let letter = letters.next();
        self.rest = letters.as_str();
        letter
    }

    fn tilde(&self, before: &[Part], is_value: bool) -> Parsed<Part> {
        match before.last() {
            None if self.is_at_word_end() || self.rest.starts_with('/') => Ok(Part::Home),
            Some(Part::Bare(text)) if !(is_value && text.ends_with([':', '='])) => {
                Ok(Part::Bare("~".into()))
            }
            Some(Part::Quoted(_)) => Ok(Part::Bare("~".into())),
            _ => Err("a `~` that may not be the home folder"),
        }
    }

    /// Reads text in which `$` is special, up to `closing` or else the end.
    pub(super) fn interpolated(&mut self, closing: Option<char>, word: &mut Word) -> Parsed<()> {
        loop {
            let text = self.take_while(|it| !"\\$`".contains(it) && Some(it) != closing);
            word.push(Part::Quoted(text.to_owned()));
            match self.letter() {
                end if end == closing => return Ok(()),
                Some('$') => word.push(self.dollar(true)?),
                Some('\\') => match self.letter().ok_or("an open quote")? {
                    '\n' => {}
                    it if "\\$`".contains(it) || Some(it) == closing => {
                        word.push(Part::Quoted(it.into()))
                    }
                    it => word.push(Part::Quoted(format!("\\{it}"))),
                },
                Some(_) => return Err("a backquote"),
                None => return Err("an open quote"),
            }
        }
    }

    fn dollar(&mut self, is_quoted: bool) -> Parsed<Part> {
        if self.rest.starts_with("((") || self.rest.starts_with('[') {
            return Err("arithmetic");
        }
        if self.eat("(") {
            return Ok(Part::Output { list: self.substitution()?, is_quoted });
        }
        let name = if self.eat("{") {
            let name = self.take_while(is_in_name);
            (is_name(name) && self.eat("}"))
                .then_some(name)
                .ok_or("a `${…}` that is more than a name")?
                .to_owned()
        } else if self.rest.starts_with(|it: char| it.is_ascii_digit() || "?$!#@*-".contains(it)) {
            self.letter().into_iter().collect()
        } else {
            self.take_while(is_in_name).to_owned()
        };
        let is_literal =
            self.is_at_word_end() || is_quoted && !self.rest.starts_with(['=', '~', '^']);
        match name.is_empty() {
            _ if self.rest.starts_with("\\\n") => Err("a word that is split over two lines"),
            true if is_literal => Ok(Part::Quoted("$".into())),
            true => Err("a `$` of a rare kind"),
            false => Ok(Part::Variable { name, is_quoted }),
        }
    }
}
