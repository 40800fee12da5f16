//! OpenCode 1 and 2, which load our plugin `extensions/opencode.js`.

use std::path::{Path, PathBuf};

use driftgate_model::Agent;
use driftgate_model::gate::Decision;

use crate::adapter::Adapter;
use crate::common::json::Settings;
use crate::common::{
    Answer, Cause, Export, HookEvent, Hooks, HooksFile, Invocation, Problem, Profile, RunSetup,
    Scope, env,
};
use crate::error::{Result, invalid};

const PROFILE: Profile = Profile {
    user_folder: || Ok(env::folder("XDG_CONFIG_HOME", ".config")?.join("opencode")),
    project_folder: ".opencode",
    hooks_file: "plugins/driftgate.js",
    hooks: Hooks::Extension(PLUGIN),
    events_before_work: &["tool.execute.before"],
    exceptions: "With --pure, OpenCode 1 does not load it.",
    telemetry: Export::ByEnvironment,
};
const PLUGIN: &str = include_str!("../../extensions/opencode.js");
/// The variable that holds JSON settings for one process.
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// Passes `--standalone` to OpenCode 2, which otherwise works in a background service. A running
/// service would not get this run's plugin, and a new one would keep it for all later sessions.
const WRAPPER: &str = r#"case "$1" in upgrade | update | uninstall | acp | service | pair | serve) exec "$real" "$@" ;; esac
for word; do
  case "$word" in --) break ;; --standalone | --server | --server=*) exec "$real" "$@" ;; esac
done
case "$("$real" --version < /dev/null 2> /dev/null)" in "opencode v"*) exec "$real" --standalone "$@" ;; esac
exec "$real" "$@""#;

pub(super) struct OpenCode;

impl Adapter for OpenCode {
    fn profile(&self) -> Profile {
        PROFILE
    }

    fn other_hooks_files(&self, folder: &Path) -> Vec<(Scope, PathBuf)> {
        PROFILE.hooks_in_repository(folder)
    }

    fn obstacles(&self, scope: Scope, invocation: &Invocation<'_>) -> Vec<Problem> {
        let mut problems = Vec::from_iter(Problem::of_variable("OPENCODE_PURE"));
        problems.extend(invocation.has("--pure").then(|| Problem::of_flag("--pure")));
        if scope == Scope::Project {
            problems.extend(Problem::of_variable("OPENCODE_DISABLE_PROJECT_CONFIG"));
            problems.extend(Problem::of_variable("OPENCODE_CONFIG_PROJECT_DISABLE"));
        }
        // With `--server` or `--attach`, the session runs in a server that lacks this run's plugin.
        for option in ["--server", "--attach"] {
            if !invocation.values(option).is_empty() {
                problems.push(Problem::of_flag(option));
            }
        }
        problems
    }

    fn file_problems(&self, file: &HooksFile<'_>) -> Vec<Problem> {
        if file.text.contains("export default") {
            return Vec::new();
        }
        let path = file.path.display();
        let message = format!("{path} is from an earlier driftgate, and OpenCode 2 refuses it.");
        let remedy = "Run `driftgate setup opencode --write` again.";
        vec![Problem::new(Cause::Incomplete, message, remedy)]
    }

    fn prepare_run(&self, run: &mut RunSetup<'_>) -> Result<()> {
        run.wrap(Agent::OpenCode, WRAPPER);
        match config_with_plugin(run) {
            Ok(config) => run.set(CONFIG_VARIABLE, config),
            Err(error) => run.problems.push((Agent::OpenCode, error)),
        }
        Ok(())
    }

    fn can_warn(&self, _: &HookEvent) -> bool {
        true
    }

    fn answer(&self, _: &HookEvent, decision: Decision, message: &str) -> Answer {
        Answer::for_extension(decision, message)
    }
}

/// Writes the run's plugin, and returns the user's [`CONFIG_VARIABLE`] with the plugin added.
fn config_with_plugin(run: &RunSetup<'_>) -> Result<String> {
    let given = Settings::parse(&env::variable(CONFIG_VARIABLE).unwrap_or_default());
    let mut config = given.map_err(invalid(CONFIG_VARIABLE.as_ref()))?.value();
    // The run's plugin gets its own id: OpenCode 2 loads each id only once, and `setup` may have installed ours too.
    let plugin = run.hook.extension(Agent::OpenCode, PLUGIN);
    run.write(
        "opencode/index.js",
        &plugin.replace(r#"id: "driftgate""#, r#"id: "driftgate-run""#),
    )?;
    // OpenCode 2 takes only a folder as a plugin, and not a file.
    let mut plugins = config["plugin"].as_array().cloned().unwrap_or_default();
    plugins.push(format!("file://{}", run.folder.join("opencode").display()).into());
    config["plugin"] = plugins.into();
    Ok(config.to_string())
}
