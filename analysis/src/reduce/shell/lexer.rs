//! Splits a command line into simple commands.
//!
//! Models write broken shell, truncate it and mix dialects, so the lexer never rejects its input. For that reason, and
//! because it runs for every call in an ingest, it is not a full grammar.

use crate::reduce::limits;

/// How deeply substitutions may nest before the rest is taken as plain text.
const MAX_NESTING: usize = 16;

/// What stands in a word's text for each of its [`Word::groups`].
pub(super) const GROUP: &str = "$()";

/// The syntax of a command line. Windows' `cmd` is close enough to either to need no variant.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(in crate::reduce) enum Dialect {
    #[default]
    Posix,
    PowerShell,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(super) struct Word {
    /// The word with its quotes and escapes removed.
    pub text: String,
    /// Whether the word holds a variable or a substitution, which appears in `text` as `$name` or `$()`.
    pub computed: bool,
    /// Whether the word begins with a quotation mark.
    pub quoted: bool,
    /// Each bracketed piece of code in the word, with its opening bracket: `$(`, `<(`, `(` or `{`.
    pub groups: Vec<(&'static str, String)>,
}

impl Word {
    pub fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// The same word with a part of its text, such as the value of `name=value`.
    pub fn part(&self, text: &str) -> Self {
        Self { text: text.to_owned(), ..self.clone() }
    }

    fn push_group(&mut self, bracket: &'static str, code: &str) {
        self.text.push_str(GROUP);
        self.computed = true;
        self.groups.push((bracket, code.to_owned()));
    }
}

/// How a command is joined to the one before it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Connector {
    #[default]
    Then,
    And,
    Or,
    Pipe,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Command<'a> {
    pub connector: Connector,
    /// How many subshells enclose the command.
    pub depth: usize,
    pub words: Vec<Word>,
    pub stdin: Option<Word>,
    /// Where standard output goes, and whether it is appended.
    pub stdout: Option<(Word, bool)>,
    pub here_document: Option<&'a str>,
    /// Every redirection but a here-document, with its operator as written, such as `2>&`.
    pub redirections: Vec<(&'a str, Word)>,
    pub is_background: bool,
}

/// The simple commands of a line. `None` if it has more than [`limits::TOKENS`] words and operators.
pub(super) fn commands(line: &str, dialect: Dialect) -> Option<Vec<Command<'_>>> {
    let is_powershell = dialect == Dialect::PowerShell;
    let mut lexer = Lexer { rest: line, is_powershell, nesting: 0, tokens: 0 };
    let commands = lexer.list(")");
    (lexer.tokens <= limits::TOKENS).then_some(commands)
}

struct Lexer<'a> {
    rest: &'a str,
    is_powershell: bool,
    nesting: usize,
    tokens: usize,
}

impl<'a> Lexer<'a> {
    /// Reads commands up to the end, or to the bracket that closes the substitution being read.
    fn list(&mut self, closing: &str) -> Vec<Command<'a>> {
        let mut commands = Vec::new();
        let mut current = Command::default();
        let mut awaited: Vec<(usize, String)> = Vec::new();
        let mut depth = 0;
        loop {
            self.tokens += 1;
            if self.tokens > limits::TOKENS {
                self.rest = "";
            }
            self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
            let continuations =
                if self.is_powershell { ["`\n", "`\r\n"] } else { ["\\\n", "\\\r\n"] };
            if self.rest.starts_with(['`', '\\'])
                && continuations.into_iter().any(|continuation| self.eat(continuation))
            {
                continue;
            }
            if self.is_powershell && self.eat("<#") {
                self.rest = self.rest.split_once("#>").map_or("", |(_, rest)| rest);
                continue;
            }
            if self.rest.starts_with('#') {
                self.take_until('\n');
                continue;
            }
            if self.redirect(&mut current, commands.len(), &mut awaited) {
                continue;
            }
            let Some(operator) = self.operator() else {
                current.words.push(self.word());
                continue;
            };
            let connector = match operator {
                "&&" => Connector::And,
                "||" => Connector::Or,
                "|" | "|&" => Connector::Pipe,
                _ => Connector::Then,
            };
            if !current.words.is_empty()
                || !current.redirections.is_empty()
                || awaited.last().is_some_and(|(at, _)| *at == commands.len())
            {
                let is_background = operator == "&";
                commands.push(Command { depth, is_background, ..std::mem::take(&mut current) });
            }
            if connector != Connector::Then {
                current.connector = connector;
            }
            match operator {
                "\n" => {
                    for (at, delimiter) in awaited.drain(..) {
                        commands[at].here_document = Some(self.here_document(&delimiter));
                    }
                }
                "(" => depth += 1,
                ")" if depth > 0 => depth -= 1,
                _ if operator == closing && self.nesting > 0 => return commands,
                "" => return commands,
                _ => {}
            }
        }
    }

    /// Consumes the operator that ends a command, if one is next. At the end of the input, returns `""`.
    fn operator(&mut self) -> Option<&'static str> {
        // In PowerShell `&` calls a program, and an opening bracket begins a value.
        let operators: &[&'static str] = if self.is_powershell {
            &["&&", "||", "|", ";", "\n", ")", "}"]
        } else {
            &["&&", "||", "|&", "|", "&", ";", "\n", "(", ")"]
        };
        if self.rest.is_empty() {
            Some("")
        } else if self.rest.starts_with(['&', '|', ';', '\n', '(', ')', '}']) {
            operators.iter().copied().find(|operator| self.eat(operator))
        } else {
            None
        }
    }

    fn redirect(
        &mut self,
        command: &mut Command<'a>,
        index: usize,
        awaited: &mut Vec<(usize, String)>,
    ) -> bool {
        let after_stream = self
            .rest
            .strip_prefix(|first: char| first.is_ascii_digit() || first == '&')
            .unwrap_or(self.rest);
        if !after_stream.starts_with(['<', '>']) {
            return false;
        }
        let operators = ["<<<", "<<-", "<<", "<(", ">(", "<&", ">&", ">>", ">|", "<", ">"];
        let Some(operator) =
            operators.into_iter().find(|operator| after_stream.starts_with(operator))
        else {
            return false;
        };
        let stream = &self.rest[..self.rest.len() - after_stream.len()];
        let written = &self.rest[..stream.len() + operator.len()];
        self.rest = after_stream[operator.len()..].trim_start_matches([' ', '\t']);
        match operator {
            "<(" | ">(" => {
                let mut word = Word::default();
                word.push_group("<(", self.group(")"));
                command.words.push(word);
            }
            "<<" | "<<-" => awaited.push((index, self.word().text)),
            _ => {
                let target = self.word();
                match (stream, operator) {
                    (_, "<") => command.stdin = Some(target.clone()),
                    ("" | "1" | "&", ">" | ">|" | ">>") => {
                        command.stdout = Some((target.clone(), operator == ">>"))
                    }
                    _ => {}
                }
                command.redirections.push((written, target));
            }
        }
        true
    }

    fn here_document(&mut self, delimiter: &str) -> &'a str {
        let start = self.rest;
        while !self.rest.is_empty() {
            let body = &start[..start.len() - self.rest.len()];
            let line = self.take_until('\n');
            self.eat("\n");
            if line.trim() == delimiter {
                return body;
            }
        }
        start
    }

    fn word(&mut self) -> Word {
        if let Some(word) = self.here_string() {
            return word;
        }
        if self.is_powershell && self.eat("&") {
            return Word::plain("&");
        }
        if let Some(word) = self.parameter_with_colon() {
            return word;
        }
        let mut word = Word { quoted: self.rest.starts_with(['"', '\'']), ..Word::default() };
        let ends = if self.is_powershell { " \t\r\n;&|)}<>" } else { " \t\r\n;&|()<>" };
        let mut quoted = false;
        loop {
            let is_plain =
                |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-'..=b'/' | b'_');
            let (plain, rest) = self.rest.split_at(self.rest.bytes().take_while(is_plain).count());
            word.text.push_str(plain);
            self.rest = rest;
            let Some(next) = rest.chars().next() else { break };
            // In `list=(a b)` the brackets hold an array's values, and not a subshell.
            let opens_list = next == '(' && word.text.ends_with('=');
            if !quoted && !opens_list && ends.contains(next) {
                break;
            }
            self.rest = &self.rest[next.len_utf8()..];
            match next {
                '"' => quoted = !quoted,
                '\'' if !quoted => {
                    word.text.push_str(self.take_until('\''));
                    self.eat("'");
                }
                '(' if !quoted => word.push_group("(", self.group(")")),
                '{' if !quoted && self.is_powershell && word.text.ends_with('$') => {
                    word.text.extend(["{", self.take_until('}'), "}"]);
                    self.eat("}");
                }
                '{' if !quoted && self.is_powershell => word.push_group("{", self.group("}")),
                '`' if self.is_powershell => {
                    let mut rest = self.rest.chars();
                    word.text.extend(rest.next().map(|next| if next == 'n' { '\n' } else { next }));
                    self.rest = rest.as_str();
                }
                '\\' if !self.is_powershell => self.escape(&mut word.text, quoted),
                '`' => {
                    word.push_group("$(", self.take_until('`'));
                    self.eat("`");
                }
                '$' if self.eat("(") => word.push_group("$(", self.group(")")),
                _ => {
                    word.computed |= next == '$'
                        && self.rest.starts_with(|name: char| {
                            name.is_alphanumeric() || "{_@*".contains(name)
                        });
                    word.text.push(next);
                }
            }
        }
        word
    }

    /// The `-Path` of PowerShell's `-Path:a`. Only the file cmdlets' parameters are split, as other programs have flags such as `-p:a`.
    fn parameter_with_colon(&mut self) -> Option<Word> {
        if !self.is_powershell {
            return None;
        }
        let names = ["-path", "-literalpath", "-filepath", "-lp", "-destination", "-value"];
        let (name, rest) = names.into_iter().find_map(|known| {
            let (name, rest) = self.rest.split_at_checked(known.len())?;
            name.eq_ignore_ascii_case(known).then_some((name, rest.strip_prefix(':')?))
        })?;
        self.rest = rest;
        Some(Word::plain(name))
    }

    /// Reads a PowerShell here-string, which runs from `@'` at the end of one line to `'@` at the start of another.
    fn here_string(&mut self) -> Option<Word> {
        let quoted = self.rest.strip_prefix('@')?;
        let body = quoted.strip_prefix(['\'', '"'])?.trim_start_matches('\r').strip_prefix('\n')?;
        let end = if quoted.starts_with('"') { "\n\"@" } else { "\n'@" };
        let (text, rest) = body.split_once(end).unwrap_or((body, ""));
        self.rest = rest;
        Some(Word { text: format!("{text}\n"), quoted: true, ..Word::default() })
    }

    /// A backslash before a letter is kept, because there it is a Windows path far more often than an escape.
    fn escape(&mut self, text: &mut String, quoted: bool) {
        let escapable = if quoted { "\"\\$`" } else { " \"\\$`'()[]{}<>;&|*?#!" };
        match self.rest.chars().next() {
            Some('\n') => self.rest = &self.rest[1..],
            Some(next) if escapable.contains(next) => {
                text.push(next);
                self.rest = &self.rest[1..];
            }
            _ => text.push('\\'),
        }
    }

    /// The code up to the bracket that closes the one just read.
    fn group(&mut self, closing: &str) -> &'a str {
        let start = self.rest;
        if self.nesting < MAX_NESTING {
            self.nesting += 1;
            self.list(closing);
            self.nesting -= 1;
        }
        let code = &start[..start.len() - self.rest.len()];
        code.strip_suffix(closing).unwrap_or(code)
    }

    fn take_until(&mut self, end: char) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }
}
