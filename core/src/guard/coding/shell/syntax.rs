//! A parser for the part of bash that we understand fully. All else is an error that says what it is.

/// How deep groups, loops and substitutions may nest.
const DEPTH_LIMIT: usize = 12;
/// Words that begin something which we do not follow, or that are out of place.
const RESERVED: [&str; 16] = [
    "[[", "]]", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "function", "in",
    "select", "then", "until", "}",
];

pub(super) type Parsed<T> = Result<T, &'static str>;
pub(super) type Word = Vec<Part>;
pub(super) type List = Vec<Pipeline>;

pub(super) enum Part {
    Bare(String),
    Quoted(String),
    /// `~`
    Home,
    /// `{a,b}`
    Choice(Vec<String>),
    Variable {
        name: String,
        is_quoted: bool,
    },
    /// `$(…)`
    Output {
        list: List,
        is_quoted: bool,
    },
    /// `<(…)`
    Pipe(List),
}

/// When a pipeline runs, given how the one before it ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum After {
    Anything,
    Success,
    Failure,
}

pub(super) struct Pipeline {
    pub(super) after: After,
    pub(super) is_negated: bool,
    pub(super) is_background: bool,
    pub(super) commands: Vec<Command>,
}

pub(super) struct Command {
    pub(super) body: Body,
    pub(super) redirects: Vec<Redirect>,
}

pub(super) enum Body {
    Simple { assignments: Vec<(String, Word)>, words: Vec<Word> },
    Subshell(List),
    Group(List),
    If { test: List, then: List, otherwise: List },
    For { name: String, values: Vec<Word>, body: List },
    While { test: List, body: List },
}

pub(super) enum Redirect {
    Read(Word),
    Write(Word),
    /// `<<<`
    Text(Word),
    /// `<<`, by its place in [`Script::documents`].
    Document(usize),
}

pub(super) struct Script {
    pub(super) list: List,
    pub(super) documents: Vec<Word>,
}

/// A here-document whose text starts after the next newline.
struct Awaited {
    index: usize,
    end: String,
    is_literal: bool,
    strips_tabs: bool,
}

pub(super) struct Parser<'a> {
    pub(super) rest: &'a str,
    depth: usize,
    documents: Vec<Word>,
    awaited: Vec<Awaited>,
}

pub(super) fn parse(text: &str) -> Parsed<Script> {
    if text.contains('\0') {
        return Err("a control character");
    }
    let mut parser = Parser { rest: text, depth: 0, documents: Vec::new(), awaited: Vec::new() };
    let list = parser.list(&[])?;
    if !parser.rest.is_empty() || !parser.awaited.is_empty() {
        return Err("unfinished syntax");
    }
    Ok(Script { list, documents: parser.documents })
}

pub(super) fn ends_word(it: char) -> bool {
    " \t\n;&|()<>".contains(it)
}

pub(super) fn is_in_name(it: char) -> bool {
    it.is_ascii_alphanumeric() || it == '_'
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|it: char| !it.is_ascii_digit()) && text.chars().all(is_in_name)
}

impl<'a> Parser<'a> {
    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|it| !wanted(it)).unwrap_or(self.rest.len()));
        taken
    }

    pub(super) fn is_at_word_end(&self) -> bool {
        self.rest.chars().next().is_none_or(ends_word)
    }

    fn is_at(&self, keyword: &str) -> bool {
        self.rest
            .strip_prefix(keyword)
            .is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.blanks();
        self.is_at(keyword) && self.eat(keyword)
    }

    fn expect(&mut self, keyword: &str) -> Parsed<()> {
        self.keyword(keyword).then_some(()).ok_or("unfinished syntax")
    }

    fn blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_while(|it| it != '\n');
        }
    }

    /// Skips blank lines, and reads the here-documents that begin among them.
    fn lines(&mut self) -> Parsed<()> {
        self.blanks();
        while self.eat("\n") {
            std::mem::take(&mut self.awaited).iter().try_for_each(|it| self.document(it))?;
            self.blanks();
        }
        Ok(())
    }

    fn document(&mut self, awaited: &Awaited) -> Parsed<()> {
        let (start, mut text) = (self.rest, String::new());
        let length = loop {
            let length = start.len() - self.rest.len();
            let line = self.take_while(|it| it != '\n');
            let line = if awaited.strips_tabs { line.trim_start_matches('\t') } else { line };
            let has_more = self.eat("\n");
            if line == awaited.end {
                break length;
            }
            // Shells disagree on whether `EOF)` and a line that is continued can end one.
            let may_end = line.starts_with(&awaited.end) && line.contains(')');
            if !has_more || may_end || !awaited.is_literal && line.ends_with('\\') {
                return Err("a here-document with no clear end");
            }
            text.extend([line, "\n"]);
        };
        self.documents[awaited.index] = if awaited.is_literal || !text.contains(['$', '`', '\\']) {
            vec![Part::Quoted(text)]
        } else {
            let after = std::mem::replace(&mut self.rest, start.split_at(length).0);
            let mut word = Word::new();
            self.interpolated(None, &mut word)?;
            self.rest = after;
            word
        };
        Ok(())
    }

    /// What stands between `$(` or `<(` and its `)`.
    pub(super) fn substitution(&mut self) -> Parsed<List> {
        let outer = std::mem::take(&mut self.awaited);
        let list = self.list(&[])?;
        let is_whole = std::mem::replace(&mut self.awaited, outer).is_empty() && self.eat(")");
        is_whole.then_some(list).ok_or("unfinished syntax")
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        let parsed = if self.depth > DEPTH_LIMIT { Err("too deep a nesting") } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    /// Reads up to a `)`, one of `ends` or the end of the text.
    fn list(&mut self, ends: &[&str]) -> Parsed<List> {
        self.nested(|this| {
            let (mut list, mut after, mut chain) = (List::new(), After::Anything, 0);
            loop {
                this.lines()?;
                let is_over = this.rest.is_empty() || this.rest.starts_with(')');
                if after == After::Anything && (is_over || ends.iter().any(|it| this.is_at(it))) {
                    return Ok(list);
                }
                list.push(this.pipeline(after)?);
                after = if this.eat("&&") {
                    After::Success
                } else if this.eat("||") {
                    After::Failure
                } else {
                    if this.eat("&") {
                        list[chain..].iter_mut().for_each(|it| it.is_background = true);
                    } else if !this.eat(";")
                        && !this.rest.is_empty()
                        && !this.rest.starts_with(['\n', ')'])
                    {
                        return Err("a function, an array or a stray word");
                    }
                    chain = list.len();
                    After::Anything
                };
            }
        })
    }

    fn pipeline(&mut self, after: After) -> Parsed<Pipeline> {
        let is_negated = self.keyword("!");
        let mut commands = vec![self.command()?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.lines()?;
            commands.push(self.command()?);
        }
        Ok(Pipeline { after, is_negated, is_background: false, commands })
    }

    fn command(&mut self) -> Parsed<Command> {
        self.blanks();
        let body = if self.rest.starts_with("((") {
            return Err("arithmetic");
        } else if self.eat("(") {
            let list = self.list(&[])?;
            self.eat(")").then_some(Body::Subshell(list)).ok_or("unfinished syntax")?
        } else if self.keyword("{") {
            Body::Group(self.block("}")?)
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("for") {
            self.for_loop()?
        } else if self.keyword("while") {
            Body::While { test: self.block("do")?, body: self.block("done")? }
        } else if RESERVED.iter().any(|it| self.is_at(it)) {
            return Err("a shell keyword such as `case` or `[[`");
        } else {
            return self.simple();
        };
        let mut redirects = Vec::new();
        while self.redirect(&mut redirects)? {}
        Ok(Command { body, redirects })
    }

    fn block(&mut self, end: &str) -> Parsed<List> {
        let list = self.list(&[end])?;
        self.expect(end).map(|()| list)
    }

    fn conditional(&mut self) -> Parsed<Body> {
        let (test, then) = (self.block("then")?, self.list(&["elif", "else", "fi"])?);
        let otherwise = if self.keyword("elif") {
            let commands =
                vec![Command { body: self.nested(Self::conditional)?, redirects: Vec::new() }];
            vec![Pipeline {
                after: After::Anything,
                is_negated: false,
                is_background: false,
                commands,
            }]
        } else if self.keyword("else") {
            self.block("fi")?
        } else {
            self.expect("fi").map(|()| List::new())?
        };
        Ok(Body::If { test, then, otherwise })
    }

    fn for_loop(&mut self) -> Parsed<Body> {
        self.blanks();
        let name = self.take_while(is_in_name).to_owned();
        self.expect("in")?;
        let mut values = Vec::new();
        self.blanks();
        while !self.is_at_word_end() {
            values.push(self.word()?);
            self.blanks();
        }
        self.eat(";");
        self.lines()?;
        self.expect("do")?;
        Ok(Body::For { name, values, body: self.block("done")? })
    }

    fn simple(&mut self) -> Parsed<Command> {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            while self.redirect(&mut redirects)? {}
            if self.eat("<(") {
                words.push(vec![Part::Pipe(self.substitution()?)]);
                self.is_at_word_end().then_some(()).ok_or("a stray word")?;
            } else if self.is_at_word_end() {
                break;
            } else if let Some(name) = words.is_empty().then(|| self.assigned_name()).flatten() {
                assignments.push((name, self.value()?));
            } else {
                words.push(self.word()?);
            }
        }
        if assignments.is_empty() && words.is_empty() && redirects.is_empty() {
            return Err("unfinished syntax");
        }
        Ok(Command { body: Body::Simple { assignments, words }, redirects })
    }

    /// Reads `NAME=`, if that is next.
    pub(super) fn assigned_name(&mut self) -> Option<String> {
        let start = self.rest;
        let name = self.take_while(is_in_name);
        if is_name(name) && self.eat("=") {
            return Some(name.to_owned());
        }
        self.rest = start;
        None
    }

    /// Reads a redirection, if one is next.
    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        self.blanks();
        let start = self.rest;
        let has_number = !self.take_while(|it| it.is_ascii_digit()).is_empty();
        let operators =
            ["<<<", "<<-", "<<", "<>", "<&", "<(", "<", "&>>", "&>", ">>", ">|", ">&", ">"];
        let operator = operators.into_iter().find(|it| self.eat(it));
        let Some(operator) =
            operator.filter(|it| *it != "<(" && !(has_number && it.starts_with('&')))
        else {
            self.rest = start;
            return Ok(false);
        };
        self.blanks();
        if self.is_at_word_end() {
            return Err("a redirection to something other than a file");
        }
        let before = self.rest;
        let word = self.word()?;
        let typed = before.split_at(before.len() - self.rest.len()).0;
        redirects.push(match operator {
            "<&" | ">&" if typed == "-" || typed.bytes().all(|it| it.is_ascii_digit()) => {
                return Ok(true);
            }
            "<&" | ">&" => return Err("a redirection to something other than a file"),
            "<<<" => Redirect::Text(word),
            "<<" | "<<-" => {
                let unquoted =
                    ['\'', '"'].iter().find_map(|it| typed.strip_prefix(*it)?.strip_suffix(*it));
                let end = unquoted.or(typed.strip_prefix('\\')).unwrap_or(typed).to_owned();
                if end.is_empty() || !end.chars().all(is_in_name) {
                    return Err("a here-document with no clear end");
                }
                let (index, is_literal) = (self.documents.len(), end != typed);
                self.documents.push(Word::new());
                self.awaited.push(Awaited {
                    index,
                    end,
                    is_literal,
                    strips_tabs: operator == "<<-",
                });
                Redirect::Document(index)
            }
            "<" => Redirect::Read(word),
            _ => Redirect::Write(word),
        });
        Ok(true)
    }
}
