//! From a front end's bitcode to code.

use super::threads::Threads;
use rayon::prelude::*;
use terrace::formats::{self, ReadOptions};
use terrace::ir::{Linkage, Module, Visibility};
use terrace::opt::{self, Level};
use terrace::{Artifact, Diagnostic, PassTimer, Result, SectionOptions};

/// What a front end would have told LLVM on the side, since the IR has no place for it.
pub struct Backend {
    pub level: Level,
    pub sections: SectionOptions,
    pub skipped_passes: Vec<&'static str>,
    pub sanitizing: opt::instrument::Settings,
    pub profiling: Option<opt::profile::Profiling>,
    /// Names that other objects need, even if the front end has made them internal.
    pub exported: Vec<Vec<u8>>,
    /// Leaves out warnings.
    pub is_quiet: bool,
}

/// A module's bytes, and what to call it in a message.
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Source {
    fn read(self, discard_names: bool) -> Result<Module> {
        let options = ReadOptions { discard_names, default_triple: Some(terrace::DEFAULT_TRIPLE), triple: None };
        formats::read(self.bytes, options)
    }

    /// Does `work` on the module, and names the source in any error.
    fn process<T>(self, discard_names: bool, work: impl FnOnce(&mut Module) -> Result<T>) -> Result<T> {
        let name = self.name.clone();
        self.read(discard_names).and_then(|mut module| work(&mut module)).map_err(|error| error.in_file(name))
    }
}

impl Backend {
    /// With a section for each definition, so that the linker can drop those that nothing uses.
    pub fn for_linking(level: Level) -> Self {
        let sections = SectionOptions { function_sections: true, data_sections: true };
        Self {
            level,
            sections,
            skipped_passes: Vec::new(),
            sanitizing: Default::default(),
            profiling: None,
            exported: Vec::new(),
            is_quiet: false,
        }
    }

    fn with_options<T>(
        &self,
        module: &mut Module,
        threads: usize,
        work: impl FnOnce(&mut Module, &opt::Options) -> T,
    ) -> T {
        let (timer, name) =
            (PassTimer::default(), String::from_utf8_lossy(module.str(module.source_filename)).into_owned());
        let warn = |warning: Diagnostic| {
            if !self.is_quiet {
                eprintln!("{}", warning.in_file(&name));
            }
        };
        let options = opt::Options {
            threads,
            skipped: &self.skipped_passes,
            sanitizing: Some(&self.sanitizing),
            profiling: self.profiling.as_ref(),
            warn: &warn,
            ..opt::Options::new(opt::Pipeline::Level(self.level), &timer)
        };
        work(module, &options)
    }

    fn generate(&self, module: &mut Module, artifact: Artifact, threads: usize) -> Result<Vec<u8>> {
        for name in &self.exported {
            if let Some(id) = module.find_global(name).filter(|&id| module.global(id).linkage.is_local()) {
                let global = module.global_mut(id);
                (global.linkage, global.visibility) = (Linkage::External, Visibility::Hidden);
            }
        }
        self.with_options(module, threads, |module, options| {
            terrace::compile_in_sections(module, options, self.level, artifact, self.sections)
        })
    }

    /// Bitcode for the link step to optimize. Counters and counts go in now, while functions have their files' names.
    pub fn prepare_for_linking(&self, source: Source) -> Result<Vec<u8>> {
        if self.profiling.is_none() {
            return Ok(source.bytes);
        }
        let threads = Threads::claim(source.bytes.len());
        source.process(true, |module| {
            self.with_options(module, threads.count, |module, options| {
                terrace::optimize(
                    module,
                    &opt::Options { pipeline: opt::Pipeline::UpToProfile(self.level), ..*options },
                )
            })?;
            formats::write_bitcode(module)
        })
    }

    pub fn compile(&self, source: Source, artifact: Artifact) -> Result<Vec<u8>> {
        let threads = Threads::claim(source.bytes.len());
        // A sanitizer's reports name variables.
        source.process(self.sanitizing.sanitizer.is_none(), |module| self.generate(module, artifact, threads.count))
    }

    /// The optimized module, as `write` puts it.
    pub fn optimize(&self, source: Source, write: fn(&Module) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let threads = Threads::claim(source.bytes.len());
        source.process(false, |module| {
            self.with_options(module, threads.count, terrace::optimize)?;
            write(module)
        })
    }

    /// One object for all the sources, which are optimized as one module.
    pub fn compile_together(&self, sources: Vec<Source>) -> Result<Vec<u8>> {
        let threads = Threads::claim(sources.iter().map(|source| source.bytes.len()).sum());
        let read =
            |source: Source| Ok((source.name.clone(), source.process(true, |module| Ok(std::mem::take(module)))?));
        let mut module = terrace::link(sources.into_iter().map(read).collect::<Result<_>>()?)?;
        self.generate(&mut module, Artifact::Object, threads.count)
    }

    /// An object for each source. With sources enough, each thread takes whole ones, and no stage is serial.
    pub fn compile_each(&self, sources: Vec<Source>) -> Result<Vec<Vec<u8>>> {
        let sizes = || sources.iter().map(|source| source.bytes.len());
        let (total, largest) = (sizes().sum(), sizes().max().unwrap_or(0));
        let threads = Threads::claim(total);
        let compile =
            |source: Source, threads| source.process(true, |module| self.generate(module, Artifact::Object, threads));
        let is_spread_out = threads.count > 1 && largest <= total / 2;
        match is_spread_out.then(|| rayon::ThreadPoolBuilder::new().num_threads(threads.count).build().ok()).flatten() {
            Some(pool) => pool.install(|| sources.into_par_iter().map(|source| compile(source, 1)).collect()),
            None => sources.into_iter().map(|source| compile(source, threads.count)).collect(),
        }
    }
}
