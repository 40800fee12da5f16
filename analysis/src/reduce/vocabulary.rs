//! The allow-lists: which programs are known, what each may be given, and which words are too common to be secrets.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::word_list::WordList;

/// What a program's arguments are known to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    /// Files, names and numbers, and no secret.
    Names,
    /// A pattern to search for, and files.
    Patterns,
    /// A subcommand, and then anything.
    Subcommand,
    /// Text to print.
    Text,
    Anything,
}

const PROGRAMS: [(Takes, &str); 5] = [
    (
        Takes::Names,
        "ls dir tree cat tac type less more head tail nl bat wc sort uniq cut diff cmp comm stat \
        file du df pwd cd pushd popd mkdir rmdir rm del cp copy mv move ln touch chmod chown tee \
        find fd tar basename dirname realpath readlink mktemp which where whoami uname date sleep \
        ps lsof kill wait xxd od column unset pytest unittest tox nox ruff mypy pyright black isort \
        flake8 pylint tsc eslint prettier biome jest vitest mocha playwright rustc rustfmt rustup \
        gofmt goimports golangci-lint shellcheck rspec rubocop phpunit ctest ninja gcc g++ clang \
        javac pre-commit get-content gc get-childitem gci get-item set-location remove-item \
        copy-item move-item test-path select-object sort-object start-sleep",
    ),
    (Takes::Patterns, "rg grep egrep fgrep ag ack findstr select-string sls pgrep pkill jq yq"),
    (
        Takes::Subcommand,
        "git gh glab cargo go npm pnpm yarn bun deno pip pip3 uv poetry pipenv pdm hatch conda gem \
        bundle rake rails composer mix dotnet mvn mvnw gradle gradlew swift flutter dart bazel just \
        make task mise nix brew apt apt-get dnf docker docker-compose podman kubectl oc helm terraform \
        tofu pulumi aws az gcloud vercel heroku fly systemctl tmux pm2 vault openssl turbo nx prisma",
    ),
    (Takes::Text, "echo printf write-output write-host"),
    (
        Takes::Anything,
        "sh bash zsh dash ksh fish pwsh powershell cmd wsl python python2 python3 py node tsx ruby \
        perl php java npx bunx uvx sed awk tr curl wget ssh scp rsync psql mysql sqlite3 redis-cli \
        mongosh base64 sha256sum md5sum zip unzip 7z gzip gpg cmake patch apply_patch dd nc ping \
        busybox stdbuf flock taskset chrt ionice setsid chronic unbuffer caffeinate winpty gtimeout \
        strace ltrace proxychains cross-env xvfb-run xvfb pnpx pipx pixi rye mamba micromamba devbox \
        asdf rbenv pyenv direnv dotenv dotenvx xcodebuild xcrun swiftc msbuild ffmpeg ffprobe ncat \
        netstat ss top htop free uptime hostname id nproc printenv nvidia-smi tasklist ipconfig \
        sudo doas su sshpass env nice nohup time timeout xargs watch rtk man help open code exec \
        eval source . export set read test [ [[ true false : exit return command if then else elif \
        fi for foreach while until do done case esac function try catch { } ! & % ?",
    ),
];

/// Long flags whose value is a name, for a program that takes no secret.
static PLAIN_FLAGS: WordList = WordList::new(
    "--base --bin --branch --color --date --diff-filter --exclude --exclude-dir \
    --features --filter --format --glob --head --ignore --include --json --package --pretty --project \
    --repo --reporter --since --sort --state --tb --test --type --workflow --workspace",
);

/// Well-known flags that are one dash and a word, in lower case. Without this list, `-scheme` could be `-s` with a
/// value.
static FLAG_WORDS: WordList = WordList::new(
    "noprofile nologo noninteractive noexit executionpolicy encodedcommand \
    windowstyle workingdirectory erroraction recurse confirm whatif literalpath filepath destination \
    scheme project configuration deriveddatapath platform package-path classpath cp jar javaagent \
    screen display nolisten ac timeout count race cover coverprofile covermode coverpkg benchmem \
    benchtime failfast parallel shuffle short ldflags gcflags trimpath tags mod modfile auto-approve \
    no-color input var var-file backend-config chdir lock detailed-exitcode maxdepth mindepth iname \
    newer mtime print print0 prune delete execdir path perm noout nodes newkey keyout subj days \
    inform outform pubout servername showcerts keystore alias pthread pedantic shared static wall \
    wextra werror port quiet verbosity al am an ano anp aux pe pi",
);

/// Subcommands, common values, and folders at the top of a project.
static WORDS: WordList = WordList::new(
    "add all amend analyze api apply archive attach audit auth bench branch build \
    bundle cache cancel cat check checkout checks ci clean clear clone close comment commit compile \
    compose config configure connect container continue copy coverage create database db debug \
    delete deploy deployment deployments describe destroy dev development diff disable doctor down \
    download drop dump e2e edit enable error eval exec export fetch fix fmt force format generate \
    get hook hooks image images import in info init inspect install integration issue job jobs json \
    kill latest lint list load local log login logout logs ls main master merge migrate migration \
    namespace new next no node none null off on open origin output package patch plan pod pods pr \
    preview prod production prune publish pull push put query ready rebase refresh release reload \
    remote remove rename repo report request reset restart restore resume review rm rollback rollout \
    run scan search secret secrets seed serve server service services session set setup show \
    snapshot staging start status step stop sync system tag test text trace typecheck uninstall \
    unit up update upgrade upload utf8 validate verbose verify version view volume wait warn watch \
    workflow workspace yaml yes app apps assets bin cli cmd crates dist docs examples internal lib \
    node_modules out packages pkg public scripts spec src target tests tmp tools vendor web \
    GET POST PUT PATCH DELETE HEAD",
);

static EXTENSIONS: WordList = WordList::new(
    "bak bash bat c cc cfg cjs cmd conf cpp crt cs csproj css csv dart db diff \
    dll env ex exe exs gif go gradle gz h hpp hs html ini ipynb jar java jpeg jpg js json jsonc jsonl \
    jsx kt lock log lua md mdx mjs mod mts out output parquet patch pdf pem php pl png proto ps1 py \
    rb rs rst scala scss sh sln sql sqlite svelte svg swift tar tf tgz toml ts tsv tsx txt vue wasm \
    xml yaml yml zig zip zsh",
);

static ROOTS: WordList = WordList::new(
    "Applications Library Users Volumes app bin code data dev etc home mnt nix opt \
    private proc repo root run sbin srv sys testbed tmp usr var work workspace workspaces",
);

/// The verbs that PowerShell's cmdlets start with.
static VERBS: WordList = WordList::new(
    "add clear compare connect convertfrom convertto copy disconnect expand export \
    foreach format get group import install invoke join measure move new out pop push read receive \
    remove rename resolve restart select set sort split start stop tee test update wait where write",
);

/// Whether this is a name such as `Get-Content`.
pub(super) fn is_cmdlet(name: &str) -> bool {
    name.split_once('-').is_some_and(|(verb, noun)| {
        !noun.is_empty()
            && noun.bytes().all(|byte| byte.is_ascii_alphabetic())
            && VERBS.contains_any_case(verb)
    })
}

/// `None` for a program that is not listed. The name is in lower case.
pub(super) fn takes(name: &str) -> Option<Takes> {
    static TAKES: LazyLock<HashMap<&str, Takes>> = LazyLock::new(|| {
        let named = |(takes, names): (Takes, &'static str)| {
            names.split_whitespace().map(move |name| (name, takes))
        };
        PROGRAMS.into_iter().flat_map(named).collect()
    });
    TAKES.get(name).copied()
}

/// Whether this name, in lower case, is that of a well-known program or a cmdlet.
pub fn is_program(name: &str) -> bool {
    takes(name).is_some() || is_cmdlet(name)
}

/// Whether a program takes only names after this subcommand, and never a secret.
pub(super) fn takes_only_names(program: &str, subcommand: &str) -> bool {
    let is_one_of = |list: &str| list.split(' ').any(|listed| listed == subcommand);
    match program {
        "git" => !is_one_of("* config credential credential-store send-email"),
        "gh" | "glab" => is_one_of("api pr mr issue run release repo search"),
        "cargo" => is_one_of(
            "test nextest build check clippy fmt bench doc add remove update tree install",
        ),
        "go" => is_one_of("test build vet fmt mod list get doc env install generate"),
        "npm" | "pnpm" | "yarn" | "bun" | "pip" | "pip3" | "uv" | "poetry" => {
            is_one_of("test install i ci add remove uninstall show view why")
        }
        "brew" | "apt" | "apt-get" | "dnf" | "gem" => {
            is_one_of("install uninstall remove info search")
        }
        _ => false,
    }
}

pub(super) fn is_plain_flag(flag: &str) -> bool {
    PLAIN_FLAGS.contains(flag)
}

/// Whether `name`, given without its single dash, is a well-known flag.
pub(super) fn is_flag_word(name: &str) -> bool {
    FLAG_WORDS.contains_any_case(name)
}

/// Whether this program's flags are one dash and a word, with any value in the next word.
pub(super) fn has_word_flags(program: &str) -> bool {
    static PROGRAMS: WordList =
        WordList::new("pwsh powershell xcodebuild xcrun swiftc xvfb ffmpeg ffprobe terraform tofu");
    PROGRAMS.contains(program)
}

/// Whether a project can give this program flags of its own, which may take anything.
pub(super) fn has_custom_flags(program: &str) -> bool {
    static PROGRAMS: WordList =
        WordList::new("pytest tox nox jest vitest mocha playwright rspec npm pnpm yarn bun go");
    PROGRAMS.contains(program)
}

/// Whether the word after this subcommand is a name too, as in `npm run lint` or `aws s3 sync`.
pub(super) fn has_second_name(program: &str, subcommand: &str) -> bool {
    matches!(program, "aws" | "gh" | "glab")
        || (subcommand == "run" && matches!(program, "npm" | "pnpm" | "yarn" | "bun" | "mise"))
}

/// Whether this word is too common to be a secret, so that it is kept anywhere but where a password is expected.
pub fn is_common(word: &str) -> bool {
    WORDS.contains(word) || takes(word).is_some()
}

pub(super) fn is_extension(text: &str) -> bool {
    EXTENSIONS.contains(text)
}

/// Whether absolute paths commonly start with this folder.
pub(super) fn is_root(folder: &str) -> bool {
    ROOTS.contains(folder)
}
