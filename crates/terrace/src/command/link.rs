//! `terrace link`.

use super::arguments::Link;
use super::files::{Input, Output};
use terrace::{Result, formats};

pub fn run(link: &Link) -> Result<()> {
    let read = |input: Input| {
        let module = input.read().and_then(|bytes| formats::read(bytes, Default::default()));
        Ok((input.name(), module.map_err(|error| error.in_file(input.name()))?))
    };
    let module = terrace::link(link.inputs.iter().map(|path| read(Input::new(path))).collect::<Result<_>>()?)?;
    // The process ends soon, and freeing a module piece by piece would only delay that.
    Output::new(&link.output).write_module(Box::leak(Box::new(module)), link.text)
}
