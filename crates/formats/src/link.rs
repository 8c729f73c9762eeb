//! Joins modules into one, by the rules of a system linker.
//!
//! Every name is resolved before anything is copied, so the body of a definition that loses is never read.

mod flags;
mod import;
mod symbols;

use crate::targets;
use import::{Importer, Joined};
use terrace_ir::{Module, Type};
use terrace_support::{Diagnostic, Result};

/// A module, and the name of its file for messages.
pub type NamedModule = (String, Module);

/// Joins `inputs`. Of several weak definitions the first stays, and a local name that is taken gets a number.
///
/// It fails if a name has two strong definitions, or if the modules' targets or flags disagree.
pub fn link(mut inputs: Vec<NamedModule>) -> Result<Module> {
    let mut joined = Joined::default();
    choose_target(&mut joined.module, &mut inputs)?;
    let symbols = symbols::resolve(&inputs)?;
    let own_ids = symbols.declare(&inputs, &mut joined);
    let mut flags = flags::Flags::default();
    // Each module is freed as soon as it has been copied.
    for (index, ((file, source), ids)) in inputs.into_iter().zip(own_ids).enumerate() {
        let mut importer = Importer::new(&source, &mut joined, ids, |id| symbols.prevails(&source, index, id));
        let own_flags = importer.whole_module().map_err(|error| error.in_file(&*file))?;
        flags.merge(&joined.module, &own_flags).map_err(|error| error.in_file(&*file))?;
    }
    let mut module = joined.finish();
    flags.finish(&mut module)?;
    terrace_ir::verify_globals(&module)?;
    Ok(module)
}

/// The target is that of the first module that names one.
fn choose_target(joined: &mut Module, inputs: &mut [NamedModule]) -> Result<()> {
    inputs.iter_mut().for_each(|(_, module)| targets::upgrade_layout(module));
    let first = |text: fn(&Module) -> &[u8]| {
        inputs.iter().map(|(_, module)| text(module)).find(|text| !text.is_empty()).unwrap_or_default()
    };
    let (triple, layout) = (first(|each| each.str(each.triple)), first(|each| each.str(each.layout_text)));
    (joined.triple, joined.layout_text) = (joined.intern(triple), joined.intern(layout));
    joined.source_filename = joined.intern(first(|each| each.str(each.source_filename)));
    targets::set_layout(joined, Default::default())?;
    let architecture = |triple: &[u8]| triple.split(|&byte| byte == b'-').next().unwrap_or_default().to_vec();
    for (file, module) in inputs.iter() {
        let differs = |own: &[u8], other: &[u8]| !own.is_empty() && own != other;
        if differs(&architecture(module.str(module.triple)), &architecture(triple))
            || differs(module.str(module.layout_text), layout)
            || module.layout.index_int(Type::PTR) != joined.layout.index_int(Type::PTR)
        {
            let (triple, layout) = (triple.escape_ascii(), layout.escape_ascii());
            let message = format!("its target differs from the others', \"{triple}\" with the layout \"{layout}\"");
            return Err(Diagnostic::invalid(message).in_file(file));
        }
    }
    Ok(())
}
