//! The `#[single_node]` attribute. Use it through `elect-runtime`.

mod check;
mod expand;
mod function;
mod parse;
mod placeholder;
#[cfg(test)]
mod tests;
mod value;

use proc_macro2::TokenStream;

use crate::function::Annotated;
use crate::parse::Arguments;

// Documented where `elect-runtime` re-exports it, so that the examples can run.
#[proc_macro_attribute]
pub fn single_node(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    transform(options.into(), item.clone())
        .unwrap_or_else(|error| expand::error(&error, item))
        .into()
}

fn transform(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let function: Annotated = syn::parse2(item)?;
    let options: Arguments = syn::parse2(options)?;
    let checked = check::check(&options, &function)?;
    Ok(expand::function(&function, &checked))
}
