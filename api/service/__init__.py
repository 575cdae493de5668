"""The running application, which the HTTP routes and the console share."""
