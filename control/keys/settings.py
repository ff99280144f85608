from stores.settings import Section


class KmsSettings(Section):
    pass
