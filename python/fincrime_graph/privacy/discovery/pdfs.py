"""The text of a PDF's pages, through PDFium."""

import ctypes
import re

import pypdfium2 as pdfium

from fincrime_graph.privacy.discovery.file_types import Unreadable


def opened(data: bytes) -> pdfium.PdfDocument:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise Unreadable("encrypted" if is_locked else "damaged") from None
    pdf.init_forms()
    return pdf


def text(pdf: pdfium.PdfDocument, index: int) -> str:
    # What was typed into a form is no text of the page until it is flattened, and the page is loaded again.
    pdfium.raw.FPDFPage_Flatten(page := pdf[index], pdfium.raw.FLAT_NORMALDISPLAY)
    page.close()
    page = pdf[index]
    if (found := page.get_textpage().get_text_range()).strip():
        return _unwrapped(found)
    if any(page.get_objects()):
        raise Unreadable("image only")
    return ""


def comments(page: pdfium.PdfPage) -> str:
    """The text of the comments that readers have put on a page."""
    texts = []
    for index in range(pdfium.raw.FPDFPage_GetAnnotCount(page)):
        note = pdfium.raw.FPDFPage_GetAnnot(page, index)
        size = pdfium.raw.FPDFAnnot_GetStringValue(note, b"Contents", None, 0)
        units = (ctypes.c_ushort * (size // 2))()
        pdfium.raw.FPDFAnnot_GetStringValue(note, b"Contents", units, size)
        pdfium.raw.FPDFPage_CloseAnnot(note)
        texts.append(bytes(units).decode("utf-16-le", errors="replace").rstrip("\0"))
    return "\n\n".join(filter(None, texts))


def _unwrapped(text: str) -> str:
    """PDFium puts U+FFFE for a hyphen that ends a line. It only parts a word if the word goes on in lower case."""

    def joined(word: re.Match[str]) -> str:
        is_value = any(mark in word[0] for mark in "@0123456789")
        return re.sub("\ufffe" if is_value else "\ufffe(?=[A-Z])", "-", word[0]).replace("\ufffe", "")

    return re.sub(r"(?<!\S)(?=\S*\ufffe)\S+", joined, text) if "\ufffe" in text else text
