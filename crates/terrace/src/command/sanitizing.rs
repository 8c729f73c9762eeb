//! The options for sanitizers.

use super::files::Input;
use clap::Args;
use std::path::{Path, PathBuf};
use terrace::opt::instrument::{AbiList, Sanitizer, Settings};
use terrace::{Diagnostic, Result};

#[derive(Args)]
pub struct Sanitizing {
    /// Add the checks of a sanitizer: address, memory or dataflow
    #[arg(long, value_name = "NAME", value_parser = sanitizer)]
    sanitize: Option<Sanitizer>,
    /// Let the program go on after a sanitizer's report
    #[arg(long)]
    sanitize_recover: bool,
    /// Have the memory sanitizer say where uninitialized bits came from; 2 adds each store on their way
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "2")]
    #[arg(value_parser = clap::value_parser!(u8).range(..=2))]
    track_origins: Option<u8>,
    /// Tell the data-flow sanitizer which functions are compiled without it
    #[arg(long, value_name = "FILE")]
    abi_list: Vec<PathBuf>,
}

fn sanitizer(name: &str) -> Result<Sanitizer, String> {
    Sanitizer::named(name).ok_or_else(|| match name {
        "undefined" => "the front end adds those checks: give clang -fsanitize=undefined".into(),
        _ if name.contains(',') => "one program can have only one of these sanitizers".into(),
        _ => format!("there is no `{name}` sanitizer; there are address, memory and dataflow"),
    })
}

pub fn read_abi_lists<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<AbiList> {
    let mut list = AbiList::default();
    for input in paths.into_iter().map(Input::new) {
        let text = |bytes| String::from_utf8(bytes).map_err(|_| Diagnostic::invalid("an ABI list must be UTF-8"));
        input.read().and_then(text).and_then(|text| list.add(&text)).map_err(|error| error.in_file(input.name()))?;
    }
    Ok(list)
}

impl Sanitizing {
    pub fn is_asked(&self) -> bool {
        self.sanitize.is_some()
    }

    /// `passes` may name a sanitizer too.
    pub fn settings(&self, passes: &[String]) -> Result<Settings> {
        let runs =
            |&each: &Sanitizer| self.sanitize == Some(each) || passes.iter().any(|name| name == each.pass_name());
        let needs: [(bool, &str, &[Sanitizer]); 3] = [
            (self.sanitize_recover, "--sanitize-recover", &[Sanitizer::Address, Sanitizer::Memory]),
            (self.track_origins.is_some(), "--track-origins", &[Sanitizer::Memory]),
            (!self.abi_list.is_empty(), "--abi-list", &[Sanitizer::DataFlow]),
        ];
        if let Some((_, option, users)) = needs.iter().find(|(is_given, _, users)| *is_given && !users.iter().any(runs))
        {
            let names: Vec<_> = users.iter().map(|each| each.name()).collect();
            return Err(Diagnostic::invalid(format!("{option} is for --sanitize={}", names.join(" or "))));
        }
        Ok(Settings {
            sanitizer: self.sanitize,
            checks_unmarked: true,
            recovers: self.sanitize_recover,
            track_origins: self.track_origins.unwrap_or(0),
            abi_list: read_abi_lists(self.abi_list.iter().map(PathBuf::as_path))?,
            ..Settings::default()
        })
    }
}
