//! Tells a lasting install of a program from a copy that a package runner has fetched for one use.

use std::path::Path;

/// The runner, such as `npx`, in whose cache this program lies. Such a cache may be emptied at any time.
pub fn runner_of(program: &Path) -> Option<&'static str> {
    let folders: Vec<_> = program.iter().map(|name| name.to_string_lossy()).collect();
    let has_tag = |folder: &Path| folder.join("CACHEDIR.TAG").is_file();
    // uv's cache can be moved and renamed, so it is recognised by its `CACHEDIR.TAG` and `archive-v*` folder.
    let is_uv_archive = |folder: &Path| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("archive-v"))
            && folder.parent().is_some_and(has_tag)
    };
    if program.ancestors().any(is_uv_archive) {
        return Some("uvx");
    }
    folders.windows(2).find_map(|pair| match (&*pair[0], &*pair[1]) {
        (_, "_npx") => Some("npx"),
        ("pnpm" | "pnpm-cache", "dlx") => Some("pnpm dlx"),
        (".cache" | "Caches", "pipx") | ("pipx", ".cache" | "Cache") => Some("pipx run"),
        (_, name) if name.starts_with("bunx-") => Some("bunx"),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runners_cache_is_told_from_an_install() {
        for (path, runner) in [
            ("/h/.npm/_npx/1f/node_modules/driftgate-linux-x64/driftgate", Some("npx")),
            ("/h/.cache/pnpm/dlx/1f/node_modules/driftgate-linux-x64/driftgate", Some("pnpm dlx")),
            ("/h/.cache/pipx/1f/bin/driftgate", Some("pipx run")),
            ("/tmp/bunx-501-driftgate/node_modules/driftgate-linux-x64/driftgate", Some("bunx")),
            ("/h/.local/share/pipx/venvs/driftgate/bin/driftgate", None),
            ("/h/.local/share/uv/tools/driftgate/bin/driftgate", None),
            ("/usr/lib/node_modules/driftgate-linux-x64/driftgate", None),
        ] {
            assert_eq!(runner_of(path.as_ref()), runner, "{path}");
        }
    }

    #[test]
    fn uvs_cache_is_known_by_its_tag() {
        let cache = tempfile::tempdir().unwrap();
        let program = cache.path().join("archive-v0/1f/bin/driftgate");
        assert_eq!(runner_of(&program), None);
        std::fs::write(cache.path().join("CACHEDIR.TAG"), "").unwrap();
        assert_eq!(runner_of(&program), Some("uvx"));
    }
}
