// Colours, fonts and cross-references.

#let accent = rgb("#17507d")
#let muted = luma(90)
#let tint = rgb("#f3f5f7")
#let serif = "Libertinus Serif"
#let mono = "DejaVu Sans Mono"

#let anchor(name) = [#metadata(none)#label(name)]
#let folio(place) = numbering(place.page-numbering(), ..counter(page).at(place))
#let refer(name, words) = link(label(name), words)
#let refer-page(name, words) = link(label(name), {
  words
  text(fill: accent)[ (p.~#context folio(locate(label(name))))]
})

#let spaced(words) = text(tracking: 0.07em, smallcaps(all: true, words))

// Lets a line break after any character, without adding one to the text.
#let anywhere(body) = {
  show regex("\S"): character => box(character)
  body
}

#let literal(code) = {
  show: it => if code.split().any(word => word.len() > 40) { anywhere(it) } else { it }
  text(font: (mono, serif), size: 0.8em, hyphenate: false, ligatures: false, code)
}
