// The library's entries, the glossary, the references and the index.
#import "base.typ": *
#import "pages.typ": chapter

#let entry(name, arguments, body) = {
  set text(9.5pt)
  set par(justify: false, leading: 0.52em, spacing: 0.75em)
  let signature = text(fill: accent, weight: "bold", literal(name)) + literal(arguments)
  let opening = par(hanging-indent: 2.5em, text(10.5pt, signature))
  block(sticky: true, above: 1.3em, below: 0.65em, opening)
  block(inset: (left: 1.2em), width: 100%, body)
}

#let fields(..pairs) = for (name, body) in pairs.pos() {
  block(sticky: true, below: 0.55em, emph(name))
  block(inset: (left: 1.2em), above: 0.55em, width: 100%, body)
}

#let two-columns(body) = {
  set text(9.5pt)
  set par(justify: false, leading: 0.48em, spacing: 0.95em)
  columns(2, gutter: 7mm, body)
}

#let pages-of(names) = names.map(name => locate(label(name))).dedup(key: location.page)
#let page-link(place) = link(place, folio(place))

#let term(name, body, taught) = {
  [#text(fill: accent, weight: "bold", name) #h(0.3em)#body]
  if taught != () {
    context {
      let pages = pages-of(taught).map(page-link)
      [ _Taught on_ #if pages.len() > 1 [pp.] else [p.]~#pages.join[, ].]
    }
  }
}

#let reference-list(body) = {
  set text(10pt)
  set par(justify: false, hanging-indent: 1.5em, leading: 0.5em, spacing: 0.75em)
  body
}

#let index-term(name, taught, definition) = context {
  let pages = pages-of(taught).sorted(key: location.page).map(page-link)
  let defined = refer(definition, emph(folio(locate(label(definition)))))
  par[#name,#h(0.2em) #(..pages, defined).join[, ]]
}

#let index-see(name, terms) = par[#name, _see_ #terms.join[; ]]

#let index(..letters) = chapter("", "", false, none, [Index], {
  text(10pt)[Each page number is the start of a section that teaches the term.
    The one in italics is its entry in the glossary.]
  two-columns({
    set par(hanging-indent: 1.2em, spacing: 0.48em)
    for (letter, entries) in letters.pos() {
      let initial = text(11pt, fill: accent, weight: "semibold", letter)
      block(sticky: true, above: 1.3em, below: 0.7em, initial)
      entries.join()
    }
  })
})
