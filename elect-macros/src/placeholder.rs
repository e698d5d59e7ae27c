//! Turns a key's placeholders into expressions on the function's parameters.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use syn::ext::IdentExt;
use syn::{FnArg, Index, Member, Pat, Signature};

/// `self.region` becomes that expression, with `key` as the place of any error in it.
pub fn resolve(path: &str, signature: &Signature, key: Span) -> Result<TokenStream, String> {
    let mut segments = path.split('.');
    let name = segments.next().unwrap_or(path);
    let parameters = parameters(signature);
    let Some(parameter) = parameters.iter().find(|ident| ident.unraw() == name) else {
        return Err(no_such_parameter(name, &parameters));
    };

    // The parameter's own hygiene finds it even when the key comes from another macro.
    let mut parameter = parameter.clone();
    parameter.set_span(parameter.span().located_at(key));
    let fields = segments.map(|segment| field(segment, key)).collect::<Result<Vec<_>, _>>()?;
    Ok(quote_spanned!(key=> #parameter #(.#fields)*))
}

fn field(segment: &str, span: Span) -> Result<Member, String> {
    if let Ok(index) = segment.parse() {
        return Ok(Member::Unnamed(Index { index, span }));
    }
    // A raw identifier names the same field, and may be a keyword such as `type`.
    let mut name: Ident = syn::parse_str(&format!("r#{segment}")).map_err(|_| {
        format!(
            "`{segment}` cannot name a field: write a path like `{{self.region}}` or `{{pair.0}}`"
        )
    })?;
    name.set_span(span);
    Ok(Member::Named(name))
}

fn no_such_parameter(name: &str, parameters: &[Ident]) -> String {
    let choices: Vec<_> = parameters
        .iter()
        .map(|ident| format!("`{}`", ident.unraw()))
        // `#[async_trait]` has replaced each destructured parameter with such a name.
        .filter(|choice| !choice.starts_with("`__arg"))
        .collect();
    let advice = match choices.as_slice() {
        [] => "add one, or remove the placeholder".into(),
        [only] => format!("did you mean {only}?"),
        _ => format!("write one of {}", choices.join(", ")),
    };
    format!("the key uses `{name}`, but the function has no such parameter: {advice}")
}

fn parameters(signature: &Signature) -> Vec<Ident> {
    signature
        .inputs
        .iter()
        .flat_map(|input| match input {
            FnArg::Receiver(receiver) => vec![receiver.self_token.into()],
            FnArg::Typed(typed) => bindings(&typed.pat),
        })
        .collect()
}

fn bindings(pattern: &Pat) -> Vec<Ident> {
    match pattern {
        Pat::Ident(binding) => {
            let inner = binding.subpat.iter().flat_map(|(_, inner)| bindings(inner));
            inner.chain([binding.ident.clone()]).collect()
        }
        Pat::Or(or) => or.cases.first().map(bindings).unwrap_or_default(),
        Pat::Paren(paren) => bindings(&paren.pat),
        Pat::Reference(reference) => bindings(&reference.pat),
        Pat::Slice(slice) => slice.elems.iter().flat_map(bindings).collect(),
        Pat::Struct(record) => {
            record.fields.iter().flat_map(|field| bindings(&field.pat)).collect()
        }
        Pat::Tuple(tuple) => tuple.elems.iter().flat_map(bindings).collect(),
        Pat::TupleStruct(tuple) => tuple.elems.iter().flat_map(bindings).collect(),
        _ => Vec::new(),
    }
}
