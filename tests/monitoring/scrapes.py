from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the series that match, of which there must be one at least."""
        found = [s.value for s in self.samples if s.name == f"mtlkt_{name}" and labels.items() <= s.labels.items()]
        assert found, (name, labels)
        return sum(found)
