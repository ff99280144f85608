from stores.settings import Section


class IndexSettings(Section):
    pass
