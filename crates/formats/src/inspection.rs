//! Reading for people: every error instead of the first, and the place of each instruction in the text.

use crate::{ReadOptions, bitcode, text};
use terrace_ir::*;
use terrace_support::{Diagnostic, HashMap};

/// Reading stops after this many errors.
pub const MAX_ERRORS: usize = 1000;

pub struct Inspection {
    /// The module if it is valid, and else its errors, in the order of the file.
    pub module: Result<Module, Vec<Diagnostic>>,
    pub places: Places,
}

/// Where the instructions of a module stood in its text. For bitcode it knows nothing.
#[derive(Default)]
pub struct Places {
    pub(crate) text: Vec<u8>,
    /// For each function, the offset of each instruction by its id.
    pub(crate) offsets: HashMap<GlobalId, terrace_support::IdVec<Inst, usize>>,
}

impl Places {
    /// Points `diagnostic` at an instruction of a function that no pass has changed.
    pub fn locate(&self, diagnostic: Diagnostic, function: GlobalId, inst: Inst) -> Diagnostic {
        match self.offsets.get(&function).and_then(|offsets| offsets.get(inst)) {
            Some(&offset) => diagnostic.at(&self.text, offset),
            None => diagnostic,
        }
    }
}

/// Like [`read`](crate::read), but goes on after an error, and reads every body at once.
///
/// An error in a type, an attribute group or numbered metadata hides those in globals, and an error in a global's
/// syntax hides those in bodies, which could be its consequences. Corrupt bitcode has only one error outside of bodies.
pub fn inspect(bytes: Vec<u8>, options: ReadOptions) -> Inspection {
    let mut inspection = match bitcode::is_bitcode(&bytes) {
        true => Inspection { module: bitcode::inspect(bytes, options), places: Places::default() },
        false => text::inspect(&bytes, options),
    };
    if let Err(errors) = &mut inspection.module {
        errors.sort_by_key(|error| error.position().map(|place| (place.line, place.column)));
        errors.truncate(MAX_ERRORS);
    }
    inspection
}
