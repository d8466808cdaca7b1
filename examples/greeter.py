"""A Ray Serve application whose greeting is set in its config, and so changes with no restart."""

from ray import serve


@serve.deployment(user_config={"greeting": "Hello"})
class Greeter:
    def reconfigure(self, config):
        self.greeting = config["greeting"]

    def __call__(self, request):
        return f"{self.greeting}, {request.query_params.get('name', 'world')}!\n"


app = Greeter.bind()
