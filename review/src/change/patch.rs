//! Parses a unified diff, as git or `diff -u` writes it. A hunk with wrong counts is taken as it stands.

/// No file has as many lines, and sums of smaller numbers cannot overflow.
const MAX_LINE: u32 = 1 << 30;

/// One file's part of a diff.
#[derive(Debug, Default)]
pub(crate) struct FilePatch {
    /// `None` if the file is new.
    pub old_path: Option<String>,
    /// `None` if the file is deleted.
    pub new_path: Option<String>,
    pub is_binary: bool,
    pub rows: Vec<Row>,
    /// Its part of the diff's text.
    pub text: String,
}

/// One line of a file, from before the change, after it, or both.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Row {
    pub sign: Sign,
    /// Its number after the change. A removed line has that of the line which now stands in its place.
    pub line: u32,
    /// Its number before the change, in the same way.
    pub old_line: u32,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Sign {
    Kept,
    Added,
    Removed,
}

/// The next line's number on one side of a hunk, and how many lines that side has left.
#[derive(Clone, Copy)]
struct Side {
    line: u32,
    left: u32,
}

impl Side {
    fn parse(range: &str) -> Option<Self> {
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        let (start, left): (u32, u32) = (start.parse().ok()?, count.parse().ok()?);
        // An empty side names the line before it.
        (start < MAX_LINE).then(|| Self { line: (start + u32::from(left == 0)).max(1), left })
    }

    fn advance(&mut self) {
        *self = Self { line: self.line + 1, left: self.left.saturating_sub(1) };
    }
}

/// The files of a diff, in its order. Text around them, such as a commit message, is left out.
pub(crate) fn parse(patch: &str) -> Vec<FilePatch> {
    let lines = Vec::from_iter(patch.lines());
    let mut files: Vec<FilePatch> = Vec::new();
    let mut hunk: Option<[Side; 2]> = None;
    let mut is_in_git_header = false;
    for (at, line) in lines.iter().copied().enumerate() {
        let next = |ahead: usize| lines.get(at + ahead).copied().unwrap_or_default();
        let has_old_left = hunk.is_some_and(|[old, _]| old.left > 0);
        let names_files = line.starts_with("--- ")
            && next(1).starts_with("+++ ")
            && next(2).starts_with("@@ ")
            && hunk.is_none_or(|[old, new]| (old.left, new.left) != (1, 1));
        if let Some(names) = line.strip_prefix("diff --git ") {
            files.push(FilePatch::named(split_names(names)));
            (hunk, is_in_git_header) = (None, true);
        } else if names_files {
            let named = FilePatch::named([line, next(1)].map(|line| name(&line[4..])));
            match files.last_mut().filter(|_| is_in_git_header) {
                Some(file) => *file = FilePatch { text: std::mem::take(&mut file.text), ..named },
                None => files.push(named),
            }
            (hunk, is_in_git_header) = (None, false);
        } else if let Some(sides) = hunk_sides(line) {
            (hunk, is_in_git_header) = (Some(sides), false);
        } else if let (Some([old, new]), Some(file)) = (&mut hunk, files.last_mut()) {
            let sign = match line.chars().next() {
                Some('+') => Sign::Added,
                // `-- ` ends a patch that was sent by mail.
                Some('-') if has_old_left || line != "-- " => Sign::Removed,
                // Editors strip the space from an empty line.
                Some(' ') | None if has_old_left => Sign::Kept,
                Some('\\') => continue,
                _ => {
                    hunk = None;
                    continue;
                }
            };
            let text = line.get(1..).unwrap_or_default().trim_end_matches('\r').to_owned();
            file.rows.push(Row { sign, line: new.line, old_line: old.line, text });
            if sign != Sign::Added {
                old.advance();
            }
            if sign != Sign::Removed {
                new.advance();
            }
        } else if let Some(file) = files.last_mut().filter(|_| is_in_git_header) {
            is_in_git_header = file.read_header(line);
            if !is_in_git_header && !file.is_binary {
                continue;
            }
        } else if !(line.starts_with("+++ ") && next(1).starts_with("@@ ")) {
            let names =
                line.strip_prefix("Binary files ").and_then(|it| it.strip_suffix(" differ"));
            let Some((old, new)) = names.and_then(|it| it.split_once(" and ")) else { continue };
            files.push(FilePatch { is_binary: true, ..FilePatch::named([old, new].map(name)) });
        }
        if let Some(file) = files.last_mut() {
            file.text.extend([line, "\n"]);
        }
    }
    files
}

fn hunk_sides(line: &str) -> Option<[Side; 2]> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    Some([Side::parse(old)?, Side::parse(new)?])
}

/// Splits the two names of `diff --git`. Unless the file is renamed they are equally long, and may hold spaces.
fn split_names(names: &str) -> [Option<String>; 2] {
    let (old, new) = names.split_at_checked(names.len() / 2).unwrap_or((names, names));
    [old, new.trim_start()].map(name)
}

/// A path without git's quoting and without the time that `diff` puts after it.
fn name(text: &str) -> Option<String> {
    let text = text.split('\t').next().map(str::trim_end).filter(|text| *text != "/dev/null")?;
    let unquoted = gix_quote::ansi_c::undo(text.into());
    Some(unquoted.map_or(text.to_owned(), |(path, _)| path.to_string()))
}

impl FilePatch {
    /// Drops the first folder of both names if it only marks the side, as `a/` and `b/` do.
    fn named(names: [Option<String>; 2]) -> Self {
        let has_prefix =
            match names.each_ref().map(|name| name.as_ref().map(|it| it.split_once('/'))) {
                [Some(Some((old, _))), Some(Some((new, _)))] => old != new,
                [Some(Some((only, _))), None] | [None, Some(Some((only, _)))] => only.len() == 1,
                _ => false,
            };
        let [old_path, new_path] = names.map(|name| {
            let name = name?;
            let own = name.split_once('/').filter(|_| has_prefix).map_or(&*name, |(_, rest)| rest);
            Some(own.trim_start_matches("./").to_owned())
        });
        Self { old_path, new_path, ..Self::default() }
    }

    /// Takes in a line that follows `diff --git`, and returns whether more such lines may follow.
    fn read_header(&mut self, line: &str) -> bool {
        match Vec::from_iter(line.splitn(3, ' '))[..] {
            ["rename", "from", path] => self.old_path = name(path),
            ["rename" | "copy", "to", path] => self.new_path = name(path),
            ["new", "file", _] | ["copy", "from", _] => self.old_path = None,
            ["deleted", "file", _] => self.new_path = None,
            ["Binary", "files", _] | ["GIT", "binary", _] => self.is_binary = true,
            ["index" | "old" | "new" | "similarity" | "dissimilarity", ..] => {}
            _ => return false,
        }
        !self.is_binary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(patch: &str) -> Vec<String> {
        let side = |path: &Option<String>| path.clone().unwrap_or("-".to_owned());
        let files = parse(patch).into_iter();
        files
            .map(|it| format!("{} > {}: {}", side(&it.old_path), side(&it.new_path), it.rows.len()))
            .collect()
    }

    #[test]
    fn names_are_read_as_each_tool_writes_them() {
        let hunk = "@@ -1 +1 @@\n-a\n+b\n";
        for (header, expected) in [
            (
                "diff --git a/x y.rs b/x y.rs\nindex 1..2\n--- a/x y.rs\t\n+++ b/x y.rs\t\n",
                "x y.rs > x y.rs: 2",
            ),
            ("--- \"a/\\303\\251.py\"\n+++ \"b/\\303\\251.py\"\n", "é.py > é.py: 2"),
            (
                "--- old/src/a.go\t2026-01-01\n+++ new/src/a.go\t2026-01-02\n",
                "src/a.go > src/a.go: 2",
            ),
            ("--- src/a.go\n+++ src/a.go\n", "src/a.go > src/a.go: 2"),
            ("--- /dev/null\n+++ b/a.go\n", "- > a.go: 2"),
        ] {
            let patch = format!("{header}{hunk}");
            assert_eq!(paths(&patch), [expected]);
            assert_eq!(paths(&patch.replace('\n', "\r\n")), [expected]);
        }
    }

    #[test]
    fn renames_binaries_and_mail_are_told_from_lines_that_only_look_like_them() {
        let patch = "From 1\nSubject: - fine\n---\n a | 1 +\n\
            diff --git a/a b/long/b\nsimilarity index 100%\nrename from a\nrename to long/b\n\
            diff --git a/p.png b/p.png\nnew file mode 100644\nBinary files /dev/null and b/p.png differ\n\
            diff --git a/q.sql b/q.sql\n--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n\n--- old\n+++ new\n\
            @@ -9 +9 @@\n-x\n+y\n-- \n2.40\n\nFrom 2\n+ trust me\n";
        assert_eq!(paths(patch), ["a > long/b: 0", "- > p.png: 0", "q.sql > q.sql: 5"]);
        let files = parse(patch);
        assert!(files[1].is_binary && files[2].text.ends_with("-x\n+y\n"));
        assert_eq!(
            files[2].rows[1],
            Row { sign: Sign::Removed, line: 2, old_line: 2, text: "-- old".into() }
        );
    }
}
