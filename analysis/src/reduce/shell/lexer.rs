//! Splits a command line into simple commands.
//!
//! Models write broken shell, cut it short and mix dialects, so this never refuses its input. That,
//! and running for every call of an ingest, is why it is not a full grammar.

/// How deeply substitutions may nest before the rest is taken as plain text.
const DEEPEST: usize = 16;

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(super) struct Word {
    /// With quotes and escapes removed.
    pub text: String,
    /// It holds a variable or a substitution, which stands in the text as `$name` or `$()`.
    pub computed: bool,
}

/// How a command is joined to the one before it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Joint {
    #[default]
    Then,
    And,
    Or,
    Pipe,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Command<'a> {
    pub joint: Joint,
    /// How many subshells it stands in.
    pub depth: usize,
    pub words: Vec<Word>,
    pub stdin: Option<Word>,
    /// Where standard output goes, and whether it is appended.
    pub stdout: Option<(Word, bool)>,
    pub here_document: Option<&'a str>,
}

pub(super) fn commands(line: &str) -> Vec<Command<'_>> {
    Lexer { rest: line, nesting: 0 }.list()
}

struct Lexer<'a> {
    rest: &'a str,
    nesting: usize,
}

impl<'a> Lexer<'a> {
    /// Reads commands up to the end, or to the bracket that closes the substitution being read.
    fn list(&mut self) -> Vec<Command<'a>> {
        let mut commands = Vec::new();
        let mut current = Command::default();
        let mut awaited: Vec<(usize, String)> = Vec::new();
        let mut depth = 0;
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
            if self.eat("\\\n") {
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
            let joint = match operator {
                "&&" => Joint::And,
                "||" => Joint::Or,
                "|" | "|&" => Joint::Pipe,
                _ => Joint::Then,
            };
            if current != (Command { joint: current.joint, ..Command::default() })
                || awaited.last().is_some_and(|(at, _)| *at == commands.len())
            {
                commands.push(Command { depth, ..std::mem::take(&mut current) });
            }
            if joint != Joint::Then {
                current.joint = joint;
            }
            match operator {
                "\n" => {
                    for (at, delimiter) in awaited.drain(..) {
                        commands[at].here_document = Some(self.here_document(&delimiter));
                    }
                }
                "(" => depth += 1,
                ")" if depth > 0 => depth -= 1,
                ")" if self.nesting > 0 => return commands,
                "" => return commands,
                _ => {}
            }
        }
    }

    /// The operator that ends a command. The end of the input is the empty one.
    fn operator(&mut self) -> Option<&'static str> {
        let operators = ["&&", "||", "|&", "|", "&", ";", "\n", "(", ")"];
        if self.rest.is_empty() {
            Some("")
        } else {
            operators.into_iter().find(|operator| self.eat(operator))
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
        let is_stdout =
            matches!(&self.rest[..self.rest.len() - after_stream.len()], "" | "1" | "&");
        self.rest = after_stream[operator.len()..].trim_start_matches([' ', '\t']);
        match operator {
            "<(" | ">(" => {
                self.skip_substitution();
                command.words.push(Word { text: "$()".to_owned(), computed: true });
            }
            "<<" | "<<-" => awaited.push((index, self.word().text)),
            "<" => command.stdin = Some(self.word()),
            ">" | ">|" | ">>" if is_stdout => {
                command.stdout = Some((self.word(), operator == ">>"))
            }
            _ => drop(self.word()),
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
        let mut word = Word::default();
        let mut quoted = false;
        loop {
            let is_plain =
                |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-'..=b'/' | b'_');
            let (plain, rest) = self.rest.split_at(self.rest.bytes().take_while(is_plain).count());
            word.text.push_str(plain);
            self.rest = rest;
            let Some(next) = rest.chars().next() else { break };
            if !quoted && " \t\r\n;&|()<>".contains(next) {
                break;
            }
            self.rest = &self.rest[next.len_utf8()..];
            match next {
                '"' => quoted = !quoted,
                '\'' if !quoted => {
                    word.text.push_str(self.take_until('\''));
                    self.eat("'");
                }
                '\\' => self.escape(&mut word.text, quoted),
                '`' => {
                    self.take_until('`');
                    self.eat("`");
                    word.text.push_str("$()");
                    word.computed = true;
                }
                '$' if self.eat("(") => {
                    self.skip_substitution();
                    word.text.push_str("$()");
                    word.computed = true;
                }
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

    /// A backslash before a letter is kept, because there it is a Windows path far more often than an escape.
    fn escape(&mut self, text: &mut String, quoted: bool) {
        match self.rest.chars().next() {
            Some('\n') => self.rest = &self.rest[1..],
            Some(next)
                if if quoted { "\"\\$`" } else { " \"\\$`'()[]{}<>;&|*?#!" }.contains(next) =>
            {
                text.push(next);
                self.rest = &self.rest[1..];
            }
            _ => text.push('\\'),
        }
    }

    fn skip_substitution(&mut self) {
        if self.nesting < DEEPEST {
            self.nesting += 1;
            self.list();
            self.nesting -= 1;
        }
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
